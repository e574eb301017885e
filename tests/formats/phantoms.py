"""Small asymmetric pictures, and ways to store them, shared by the tests of the formats."""

import numpy as np
import pydicom
from pydicom.uid import CTImageStorage, EnhancedCTImageStorage, ExplicitVRLittleEndian, generate_uid

from fewseg.formats.pictures import mask_suffix, read_picture, write_mask
from fewseg.formats.sources import find_sources

PATIENT = "Müller^Zoë"
ROW_DIRECTION = np.array([0.8, 0.6, 0.0])
COLUMN_DIRECTION = np.array([0.0, 0.0, -1.0])
NORMAL = np.cross(ROW_DIRECTION, COLUMN_DIRECTION)
ORIGIN = np.array([-20.0, 30.0, 100.0])


def noise(*shape, dtype=np.uint8, top=256):
    return np.random.default_rng(0).integers(0, top, shape).astype(dtype)


def source_of(path):
    (source,) = find_sources([path])
    return source


def picture_of(path, **options):
    return read_picture(source_of(path), **options)


def save_mask(path, labels, *, name="mask"):
    """Write `labels` as the mask of the picture at `path`, beside it, and return the mask's path."""
    source = source_of(path)
    picture = read_picture(source)
    mask = path.parent / (name + mask_suffix(source, picture))
    write_mask(mask, labels, source, picture)
    return mask


def dicom_image(pixels, *, position=None, series="1.2.3", **tags):
    """A data set with rows 0.5 mm and columns 2 mm apart, on an oblique plane if it has a `position`."""
    dataset = pydicom.Dataset()
    dataset.file_meta = pydicom.FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = ExplicitVRLittleEndian
    dataset.SpecificCharacterSet = "ISO_IR 100"
    dataset.update({"SOPClassUID": CTImageStorage, "SOPInstanceUID": generate_uid(), "Modality": "CT"})
    dataset.update({"StudyInstanceUID": "1.2", "SeriesInstanceUID": series, "PatientName": PATIENT})
    dataset.PixelSpacing = [0.5, 2]
    if position is not None:
        dataset.FrameOfReferenceUID = "1.2.9"
        dataset.SliceThickness = 1
        dataset.ImagePositionPatient = np.round(position, 4).tolist()
        dataset.ImageOrientationPatient = [*ROW_DIRECTION, *COLUMN_DIRECTION]
    colour = pixels.shape[-1] == 3
    dataset.set_pixel_data(pixels, "RGB" if colour else "MONOCHROME2", pixels.itemsize * 8)
    dataset.update(tags)
    return dataset


def save_dicom(path, dataset):
    path.parent.mkdir(parents=True, exist_ok=True)
    dataset.save_as(path, enforce_file_format=True)
    return path


def save_series(folder, slices, *, step=3 * NORMAL, prefix="", **tags):
    """Store (slice, row, column) values under names and instance numbers that run against their positions."""
    return [
        save_dicom(
            folder / f"{prefix}{len(slices) - index}.dcm",
            dicom_image(pixels, position=ORIGIN + index * step, InstanceNumber=len(slices) - index, **tags),
        )
        for index, pixels in enumerate(slices)
    ]


def patient_position(slice_, row, column, *, step=3 * NORMAL):
    """Where a pixel of `save_series` lies in LPS millimetres, by the DICOM standard's equation."""
    return ORIGIN + slice_ * step + row * 0.5 * COLUMN_DIRECTION + column * 2 * ROW_DIRECTION


def lps(affine, index):
    return (affine @ [*index, 1])[:3] * [-1, -1, 1]


def enhanced_dicom(slices):
    """The slices of `save_series` in one file, out of order, with a rescale of 2 and -5."""

    def item(**tags):
        dataset = pydicom.Dataset()
        dataset.update(tags)
        return [dataset]

    order = np.roll(range(len(slices)), 1)
    dataset = dicom_image(slices[order], SOPClassUID=EnhancedCTImageStorage, FrameOfReferenceUID="1.2.9")
    del dataset.PixelSpacing
    dataset.SharedFunctionalGroupsSequence = item(
        PixelMeasuresSequence=item(PixelSpacing=[0.5, 2], SliceThickness=1),
        PlaneOrientationSequence=item(ImageOrientationPatient=[*ROW_DIRECTION, *COLUMN_DIRECTION]),
        PixelValueTransformationSequence=item(RescaleSlope=2, RescaleIntercept=-5),
    )
    dataset.PerFrameFunctionalGroupsSequence = [
        item(PlanePositionSequence=item(ImagePositionPatient=patient_position(index, 0, 0).round(4).tolist()))[0]
        for index in order
    ]
    return dataset
