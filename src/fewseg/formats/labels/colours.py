"""Deciding, over all masks together, what their colours and palettes stand for."""

from collections import defaultdict
from collections.abc import Collection, Iterable

from fewseg.formats.labels.legend import Legend
from fewseg.formats.labels.marks import BLACK, BLANK, UNKNOWN, WHITE, Colour, Ink, few
from fewseg.formats.palette import class_colour

_VOC_BORDER: Colour = (224, 224, 192)
_DRIFT = 24  # How far compression may move a colour from one file to the next.


def resolve(inks: Collection[Ink], legend: Legend, notes: list[str]) -> dict[Ink, Ink]:
    """Each ink as an id or as a name. A colour that nothing else explains is named like `#ff0000`."""
    palette = [ink for ink in inks if ink.id is not None and ink.colour]
    known = _known_colours([ink.colour for ink in inks if ink.colour], legend)
    by_index = any(ink.colour not in known for ink in palette) and _indices_are_ids(palette, legend)
    if by_index:
        known = {ink.colour: Ink(id=ink.id) for ink in palette if ink.colour} | known
    indexed = set(palette) if by_index else set()
    colours = {ink: ink.colour for ink in inks if ink.colour and ink not in indexed}
    if legend.colours or any(colour not in known for colour in colours.values()):
        # Among colours a grey is one more colour, unless a file's name or a legend makes it an id.
        greys = [ink for ink in inks if not ink.colour and ink.id and 32 <= ink.id <= 255]
        colours |= {ink: _grey(ink) for ink in greys if _grey(ink) in known or ink.id not in legend.names}
    if BLANK in inks and BLACK in legend.colours:
        colours[BLANK] = BLACK
    colours = _without_drift(colours, known)

    unnamed = {colour for colour in colours.values() if colour not in known}
    if WHITE in unnamed and len(unnamed) > 1 and BLANK not in inks and BLACK not in colours.values():
        known[WHITE] = BLANK
        unnamed.remove(WHITE)
        notes.append('White is read as background. If it is a class, name it in classes.json: {"#ffffff": "name"}.')
    if unnamed:
        codes = [_hex(colour) for colour in sorted(unnamed)]
        notes.append(
            f"Each colour is a class: {few(codes, limit=8)}. To name one, or to make it background or unlabelled, "
            f'write classes.json: {{"{codes[0]}": "name"}}.'
        )
    plain = {ink: Ink(id=ink.id, name=ink.name, painted=ink.painted) for ink in inks}
    plain |= {ink: UNKNOWN for ink in indexed if (ink.id, ink.colour) == (255, _VOC_BORDER) and 255 not in legend.names}
    plain |= _greys_without_drift([ink for ink in inks if ink.id and not ink.colour and ink not in colours])
    return plain | {ink: known.get(colour, Ink(name=_hex(colour))) for ink, colour in colours.items()}


def _known_colours(used: list[Colour], legend: Legend) -> dict[Colour, Ink]:
    known = {BLACK: BLANK, _VOC_BORDER: UNKNOWN}
    ours = {class_colour(id): Ink(id=id) for id in range(1, 256)}
    # An editor may have saved one of fewseg's own masks as RGB, or reordered its palette.
    if all(colour in ours or colour in known for colour in used):
        known |= ours
    else:
        known |= {colour: ink for colour, ink in ours.items() if ink.id in legend.names}
    return known | {colour: Ink(name=name) for colour, name in legend.colours.items()}


def _indices_are_ids(palette: list[Ink], legend: Legend) -> bool:
    """False where the palettes were made to save space, so that only their colours mean something."""
    by_colour, by_id = defaultdict(set), defaultdict(set)
    for ink in palette:
        by_colour[ink.colour].add(ink.id)
        by_id[ink.id].add(ink.colour)
    if legend.colours or any(len(ids) > 1 for ids in by_colour.values()) or by_colour.get(BLACK, {0}) != {0}:
        return False
    one_colour_each = all(len(colours) == 1 for colours in by_id.values())
    return bool(legend.names) or (one_colour_each and by_id.get(0, {BLACK}) == {BLACK})


def _without_drift(colours: dict[Ink, Colour], known: Iterable[Colour]) -> dict[Ink, Colour]:
    """Move each colour that was recovered from a lossy file onto a close one of another file."""
    settled = [*known, *sorted(colour for ink, colour in colours.items() if not ink.painted)]
    moved = {}
    for ink in sorted((ink for ink in colours if ink.painted), key=colours.__getitem__):
        gaps = [max(abs(a - b) for a, b in zip(colours[ink], other, strict=True)) for other in settled]
        if min(gaps) <= _DRIFT:
            moved[ink] = settled[gaps.index(min(gaps))]
        else:
            settled.append(colours[ink])
    return colours | moved


def _greys_without_drift(greys: list[Ink]) -> dict[Ink, Ink]:
    exact = sorted(ink.id for ink in greys if ink.id and not ink.painted)
    levels = exact + sorted((ink.id for ink in greys if ink.id and ink.painted), reverse=True)
    return {
        ink: Ink(id=next(level for level in levels if abs(level - ink.id) <= 4), painted=True)
        for ink in greys
        if ink.id and ink.painted
    }


def _grey(ink: Ink) -> Colour:
    level = ink.id or 0
    return (level, level, level)


def _hex(colour: Colour) -> str:
    return "#" + bytes(colour).hex()
