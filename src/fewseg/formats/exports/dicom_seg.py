"""DICOM SEG, through highdicom. It joins its source's study, and so carries the patient's name and ID."""

import hashlib
from importlib.metadata import version
from pathlib import Path

import highdicom
import numpy as np
import pydicom
from highdicom.color import CIELabColor
from pydicom.uid import generate_uid

from fewseg.errors import InputError
from fewseg.files import atomic
from fewseg.formats.dicom import slice_order
from fewseg.formats.dicom_series import load, planes_of
from fewseg.formats.exports.job import Job
from fewseg.formats.palette import class_colour
from fewseg.formats.suffixes import kind_of
from fewseg.quiet import quietly
from fewseg.types import Array, Volume

_SERIES_NUMBER = 900
_LONGEST_LABEL = 64
_TISSUE = highdicom.sr.CodedConcept("85756007", "SCT", "Tissue")
_ARTIFICIAL_INTELLIGENCE = highdicom.sr.CodedConcept("123110", "DCM", "Artificial Intelligence")
# These must be present, though they may be empty; anonymisers often remove them.
_MAY_BE_EMPTY = (
    *("PatientID", "PatientName", "PatientBirthDate", "PatientSex"),
    *("AccessionNumber", "StudyID", "StudyDate", "StudyTime"),
)


def export(job: Job) -> list[Path]:
    """Write a binary segment for each class, numbered from 1, whose frames refer to the source's."""
    if kind_of(job.source.paths[0]) != "dicom":
        raise InputError(
            f"{job.source.name}: A DICOM SEG must refer to DICOM images, and this is not one. "
            "Segment the original DICOM files, or choose another --format."
        )
    path = job.path(".dcm")
    # The libraries warn of flaws in the source's tags, quoting them, and of a segmentation that is empty.
    with quietly():
        try:
            segmentation = _segmentation(job)
        except (AttributeError, ValueError, TypeError) as error:
            raise InputError(
                f"{job.source.name}: Its header lacks something that a DICOM SEG needs, such as a UID or the pixel "
                "spacing. Export it again with its tags, or use its file under masks/."
            ) from error
        with atomic(path) as partial:
            segmentation.save_as(partial)
    return [path]


def _segmentation(job: Job) -> pydicom.Dataset:
    headers = [_header(path) for path in job.source.paths]
    frames = _frames(job, headers)
    # The same result keeps its UIDs, so that an archive does not store a second run twice.
    identity = [headers[0].SOPInstanceUID, ascii(dict(job.classes)), hashlib.sha256(frames.data).hexdigest()]
    release = version("fewseg")
    algorithm = highdicom.AlgorithmIdentificationSequence("fewseg", _ARTIFICIAL_INTELLIGENCE, release)
    segments = [
        highdicom.seg.SegmentDescription(
            segment_number=number,
            segment_label=" ".join(name.replace("\\", "/").split())[:_LONGEST_LABEL],
            segmented_property_category=_TISSUE,
            segmented_property_type=_TISSUE,
            algorithm_type="AUTOMATIC",
            algorithm_identification=algorithm,
            display_color=CIELabColor.from_rgb(*class_colour(class_id)),
        )
        for number, (class_id, name) in enumerate(job.classes.items(), start=1)
    ]
    return highdicom.seg.Segmentation(
        source_images=headers,
        pixel_array=frames,
        segmentation_type="BINARY",
        segment_descriptions=segments,
        series_instance_uid=generate_uid(entropy_srcs=[*identity, "series"]),
        series_number=_SERIES_NUMBER,
        sop_instance_uid=generate_uid(entropy_srcs=[*identity, "instance"]),
        instance_number=1,
        manufacturer="fewseg",
        manufacturer_model_name="fewseg",
        software_versions=release,
        device_serial_number="0",
        series_description="fewseg prediction",
        specific_character_set="ISO_IR 192",
    )


def _header(path: Path) -> pydicom.Dataset:
    header = load(path)
    header.decode()  # Names are then written in the segmentation's character set, not copied as bytes.
    for keyword in _MAY_BE_EMPTY:
        header.setdefault(keyword, "")
    return header


def _frames(job: Job, headers: list[pydicom.Dataset]) -> Array:
    """Segment numbers as (frame, row, column), in the order in which the source stores its frames."""
    labels = job.prediction.labels
    numbers = np.zeros(max(job.classes) + 1, np.min_scalar_type(len(job.classes)))
    numbers[list(job.classes)] = range(1, len(job.classes) + 1)
    if isinstance(job.picture, Volume) and job.picture.affine is not None:
        slices = labels.T
        order = slice_order([plane for header in headers for plane in planes_of(header)])
    else:
        slices = labels.reshape(-1, *labels.shape[-2:])
        order = list(range(len(slices)))
    frames = np.empty(slices.shape, numbers.dtype)
    for index, plane in zip(order, slices, strict=True):
        frames[index] = numbers[plane]
    return frames
