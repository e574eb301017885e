// Requests to the server.

const LARGEST_KEPT_ALIVE = 30_000;

export class ApiError extends Error {
  /**
   * @param {string} message
   * @param {number} status 0 where no answer came.
   */
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

/**
 * @param {string} method
 * @param {string} path
 * @param {object} [content]
 */
export async function send(method, path, content) {
  const body = content && JSON.stringify(content);
  const keepalive = method === "PUT" && (body?.length ?? 0) < LARGEST_KEPT_ALIVE; // It outlives a closing tab.
  const response = await fetch(`api/${path}`, {
    method,
    body,
    keepalive,
    headers: { "Content-Type": "application/json" },
  }).catch(() => {
    throw new ApiError("The studio's server does not answer.", 0);
  });
  if (response.ok) return response;
  if (response.status === 403)
    throw new ApiError("The studio was started again: open the address that it printed.", 403);
  const answer = await response.json().catch(() => ({}));
  throw new ApiError(
    answer.error ?? `The server failed (status ${response.status}). See its terminal.`,
    response.status,
  );
}

/**
 * @param {string} method
 * @param {string} path
 * @param {object} [content]
 * @returns {Promise<any>}
 */
export const call = async (method, path, content) => (await send(method, path, content)).json();

/** @param {unknown} error */
export const reason = (error) => (error instanceof Error ? error.message : String(error));

/**
 * A trigger for `work` that never runs it twice at once: calls that come meanwhile make it run once more.
 * @param {() => Promise<void>} work
 * @returns {() => Promise<void>} Settles when a run that began after the call has ended.
 */
export function coalesced(work) {
  /** @type {Promise<void> | null} */
  let running = null;
  let again = false;
  const run = async () => {
    try {
      while (again) {
        again = false;
        await work();
      }
    } finally {
      running = null;
    }
  };
  return () => {
    again = true;
    return (running ??= run());
  };
}
