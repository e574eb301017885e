"""Small labelled files, as users save them."""

import json

import nibabel
import numpy as np
import pydicom
from PIL import Image
from pydicom.uid import CTImageStorage, ExplicitVRLittleEndian, generate_uid

SHAPE = (48, 64)
AFFINE = np.array([[-1.0, 0, 0, 30], [0, 1.5, 0, -20], [0, 0, 2.0, 7], [0, 0, 0, 1]])


def photo(shape=SHAPE):
    return np.random.default_rng(0).integers(0, 256, (*shape, 3), np.uint8)


def box(top, left, bottom, right, shape=SHAPE):
    mask = np.zeros(shape, bool)
    mask[top:bottom, left:right] = True
    return mask


def disc(row=20, column=25, radius=12, shape=SHAPE):
    rows, columns = np.indices(shape)
    return np.hypot(rows - row, columns - column) <= radius


ONE = box(5, 8, 25, 30).astype(np.uint8)
TWO = (ONE + 2 * box(30, 35, 44, 60)).astype(np.uint8)


def ball(shape=(24, 20, 16)):
    """An off-centre ellipsoid that tapers at all its ends."""
    i, j, k = np.indices(shape)
    return (((i - 9) / 7) ** 2 + ((j - 11) / 5) ** 2 + ((k - 7) / 4.4) ** 2 <= 1).astype(np.uint8)


def paletted(indices, colours):
    image = Image.fromarray(np.asarray(indices, np.uint8))
    image.putpalette(np.asarray(colours, np.uint8).tobytes())
    return image


def save(path, content, *, affine=AFFINE, **options):
    """Write text, JSON, a picture or a scan, by the content's type and the path's extension."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, str):
        path.write_text(content, encoding="utf-8")
    elif isinstance(content, dict | list):
        path.write_text(json.dumps(content), encoding="utf-8")
    elif path.name.endswith(".nii.gz"):
        nibabel.save(nibabel.Nifti1Image(content, affine), path)
    else:
        (content if isinstance(content, Image.Image) else Image.fromarray(content)).save(path, **options)
    return path


def lay_out(root, files):
    for name, content in files.items():
        save(root / name, content)
    return root


def plain(root, *masks, suffix=".png", classes=None, **options):
    """images/ and masks/, with a photo for each mask."""
    for number, mask in enumerate(masks):
        save(root / f"images/{number}.png", photo(np.asarray(mask).shape[:2]))
        save(root / f"masks/{number}{suffix}", mask, **options)
    if classes is not None:
        save(root / "classes.json", classes)
    return root


def noted(examples, text):
    return any(text in note for note in examples.notes)


def series(folder, count=16):
    """`ball` as DICOM files, whose names run against their positions."""
    folder.mkdir(parents=True)
    shared = {key: generate_uid() for key in ("StudyInstanceUID", "SeriesInstanceUID", "FrameOfReferenceUID")}
    shared |= dict.fromkeys(("PatientID", "PatientName", "PatientBirthDate", "PatientSex", "AccessionNumber"), "")
    shared |= dict.fromkeys(("StudyID", "StudyDate", "StudyTime", "ReferringPhysicianName"), "")
    shared |= {"SOPClassUID": CTImageStorage, "Modality": "CT", "PixelSpacing": [1.5, 1], "SliceThickness": 2}
    datasets = []
    for index in range(count):
        dataset = pydicom.Dataset()
        dataset.update(shared | {"ImageOrientationPatient": [1, 0, 0, 0, 1, 0], "SOPInstanceUID": generate_uid()})
        dataset.ImagePositionPatient = [3, 4, 2 * index]
        dataset.file_meta = pydicom.dataset.FileMetaDataset()
        dataset.file_meta.TransferSyntaxUID = ExplicitVRLittleEndian
        dataset.set_pixel_data(ball()[..., index].T.astype(np.uint16), "MONOCHROME2", 16)
        dataset.save_as(folder / f"IM{count - index}.dcm", enforce_file_format=True)
        datasets.append(dataset)
    return datasets
