"""All that fitting learns. With one picture, it fully decides that picture's mask."""

from collections.abc import Mapping
from dataclasses import dataclass

from fewseg.inference.anatomy import Anatomy
from fewseg.inference.decide import Judge
from fewseg.inference.packing import pack, unpack
from fewseg.inference.scale import Scale
from fewseg.inference.stacks import Cut
from fewseg.nets.guide import Guide
from fewseg.types import Array


@dataclass(frozen=True, eq=False)
class Lesson:
    """The part of a fit that is stored as arrays.

    Attributes:
        side: The usual size of an example in pixels, as the side of a square.
        shift: What holding examples out showed should be added to every logit.
        closeups: At the best quality, each class's guide for a second look, if it gains from one.
    """

    judge: Judge
    scale: Scale
    side: float
    cut: Cut
    guide: Guide
    shift: float = 0.0
    anatomy: Anatomy | None = None
    expected_iou: float | None = None
    closeups: tuple[Guide | None, ...] = ()


@dataclass(frozen=True, eq=False)
class Fit:
    classes: Mapping[int, str]
    lesson: Lesson

    @property
    def expected_iou(self) -> float | None:
        """The mean IoU, in 0..1, of examples that were held out in turn. None if there are too few for that."""
        return self.lesson.expected_iou

    def to_arrays(self) -> dict[str, Array]:
        return pack(self.lesson, "lesson")

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array], classes: Mapping[int, str]) -> "Fit":
        return cls(classes, unpack(Lesson, arrays, "lesson"))
