"""What the papers' networks share: learning a guide from the support set, and segmenting queries by it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import wraps
from typing import Generic, NamedTuple, TypeVar

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from fewseg.nets.csff import resize
from fewseg.nets.trunks import Trunk

Guide = TypeVar("Guide")
Result = TypeVar("Result")


class Exercise(NamedTuple):
    """A training episode of C classes. Its pictures are `uint8`, or else the trunk's features of them.

    Attributes:
        pictures: The S support pictures, then the query, then the auxiliary ones.
        cover: (S + 1, 1 + C, H, W) masks of background and each class. An unlabelled pixel is in none.
    """

    pictures: Sequence[Tensor]
    cover: Tensor


class EpisodicNetwork(nn.Module, ABC, Generic[Guide]):
    """A frozen `trunk`, then trained layers. Pictures are `size` pixels square; `auxiliary` is M."""

    guide_type: type[Guide]
    takes_auxiliary = False

    def __init__(self, trunk: Trunk, *, size: int, auxiliary: int = 0) -> None:
        super().__init__()
        self.trunk = trunk
        self.size = size
        self.auxiliary = auxiliary

    @abstractmethod
    def encode(self, features: Tensor) -> Tensor:
        """The trunk's features to the (B, D, h, w) ones that the other methods take."""

    @abstractmethod
    def learn(self, support: Tensor, cover: Tensor, auxiliary: Tensor) -> Guide:
        """All that is needed of (S, D, h, w) support features, their (S, 1 + C, H, W) masks and (A, D, h, w) others."""

    @abstractmethod
    def segment(self, guides: Sequence[Guide], queries: Tensor) -> list[Tensor]:
        """(B, C, ...) logits of each class against background, for a query a guide: the result, then any drafts."""

    def loss(self, outputs: Sequence[Tensor], truth: Tensor) -> Tensor:
        """From `segment`'s outputs and the queries' (B, 1 + C, H, W) masks."""
        raise NotImplementedError("This network is not trained.")

    def forward(self, exercises: Sequence[Exercise]) -> Tensor:
        """The loss of a batch of episodes."""
        pictures = torch.stack([picture for exercise in exercises for picture in exercise.pictures])
        encoded = self.encode(self.trunk(pictures) if pictures.dtype == torch.uint8 else pictures.float())
        guides, queries = [], []
        for exercise, features in zip(
            exercises, encoded.split([len(each.pictures) for each in exercises]), strict=True
        ):
            support, query, auxiliary = features.tensor_split([len(exercise.cover) - 1, len(exercise.cover)])
            guides.append(self.learn(support, exercise.cover[:-1].float(), auxiliary))
            queries.append(query)
        truth = torch.stack([exercise.cover[-1] for exercise in exercises]).float()
        return self.loss(self.segment(guides, torch.cat(queries)), truth)


def log_chances(logits: Tensor, size: Sequence[int]) -> Tensor:
    """(B, C, h, w) logits against background as (B, 1 + C, *size) log-probabilities."""
    return pad(resize(logits.float(), size), (0, 0, 0, 0, 1, 0)).log_softmax(1)


def full_precision(method: Callable[..., Result]) -> Callable[..., Result]:
    """Keep a method out of mixed precision, in which small differences of large distances are lost."""

    @wraps(method)
    def exact(self: EpisodicNetwork[Guide], *arguments: object) -> Result:
        with torch.autocast(self.trunk.mean.device.type, enabled=False):
            return method(self, *(each.float() if isinstance(each, Tensor) else each for each in arguments))

    return exact
