"""What decides each network's structure. A config's `[network]` table holds it, and so does each checkpoint."""

from typing import Annotated, Literal, TypeAlias

from pydantic import BaseModel, ConfigDict, Field, NonNegativeInt, PositiveFloat, PositiveInt

Share: TypeAlias = Annotated[float, Field(ge=0, le=1)]
Side: TypeAlias = Annotated[int, Field(ge=32)]


class Settings(BaseModel):
    """A table of settings, in which a misspelt name is an error."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class MlfcgSettings(Settings):
    """Ablation B1 is `clustering = false`, and B2 is `levels = 1`."""

    name: Literal["mlfcg"]
    backbone: Annotated[str, Field(pattern=r"^resnet(50|101)\.\w+$")] = "resnet50.tv_in1k"
    size: Side = 473
    width: PositiveInt = 256
    head: PositiveInt = 256
    dropout: Share = 0.5
    emphasis: PositiveFloat = 1.0
    clustering: bool = True
    prototypes: PositiveInt = 5
    balance: PositiveFloat = 10
    fuzzifier: Annotated[float, Field(gt=1)] = 1.2
    iterations: PositiveInt = 10
    tolerance: Share = 1e-3
    levels: PositiveInt = 4
    kernel: Annotated[int, Field(gt=0)] = 3


class PoissonSegSettings(Settings):
    """The ablations turn off `poisson`, `calibration` or both. `depth` and `frozen` count VGG-16's convolutions."""

    name: Literal["poissonseg"]
    backbone: Annotated[str, Field(pattern=r"^vgg16\.\w+$")] = "vgg16.tv_in1k"
    size: Side = 256
    depth: Annotated[int, Field(ge=1, le=13)] = 13
    frozen: Annotated[int, Field(ge=0, le=13)] = 0
    width: Annotated[int, Field(ge=2)] = 256
    dropout: Share = 0.0
    poisson: bool = True
    calibration: bool = True
    window: PositiveInt = 2
    neighbours: PositiveInt = 10
    steps: PositiveInt = 50
    auxiliary: NonNegativeInt = 5


class DefaultSettings(Settings):
    """The default model's two small networks have one structure."""

    name: Literal["default"]


PaperSettings: TypeAlias = MlfcgSettings | PoissonSegSettings
NetworkSettings: TypeAlias = Annotated[PaperSettings | DefaultSettings, Field(discriminator="name")]
