import re
from pathlib import Path

from tests.jobs import REPOSITORY


def test_the_python_example_runs(job, engine, monkeypatch):
    monkeypatch.chdir(job.inputs.parent)
    job.inputs.rename("photos")
    job.examples.rename("labelled")
    [code] = re.findall(r"```python\n(.*?)```", (REPOSITORY / "docs/usage.md").read_text("utf-8"), re.DOTALL)

    exec(code, {})

    assert Path("results/masks/a.png").is_file()
    assert Path("parts.fewseg").is_file()
