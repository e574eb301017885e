"""What each exporter is given."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from fewseg.errors import InputError
from fewseg.formats.sources import Source
from fewseg.formats.suffixes import kind_of
from fewseg.types import Image, Picture, Prediction


@dataclass(frozen=True, eq=False)
class Job:
    """One prediction to write into `folder`, which is named after the format."""

    folder: Path
    source: Source
    picture: Picture
    prediction: Prediction
    classes: Mapping[int, str]

    def path(self, suffix: str, *, under: str = "") -> Path:
        """Where this picture's file goes."""
        return self.folder / under / (self.source.stem + suffix)

    def require_image(self) -> None:
        """Refuse a scan or a stack."""
        if not isinstance(self.picture, Image):
            raise InputError(
                f"{self.source.name}: The {self.folder.name} format holds 2-D images only, and this has slices. "
                "Use its file under masks/, or --format seg-nrrd for a scan."
            )

    def require_photo(self) -> None:
        """Refuse what an ordinary image viewer does not open."""
        self.require_image()
        if kind_of(self.source.paths[0]) not in ("photo", "tiff"):
            raise InputError(
                f"{self.source.name}: Tools that read the {self.folder.name} format cannot open this kind of file. "
                "Use --format coco, or convert it to PNG."
            )
