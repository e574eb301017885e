"""Tiny generated data sets, laid out as their publishers lay them out. Each class is a square of its own colour."""

import json

import nibabel
import numpy as np
import PIL.Image
import scipy.io
from pycocotools import mask as coco_mask

from tests.formats.phantoms import dicom_image, save_dicom
from tests.jobs import save

SIDE = 96
COLOURS = np.random.default_rng(0).integers(40, 256, (256, 3))
ISIC_2019 = ("MEL", "NV", "BCC", "AK", "BKL", "DF", "VASC", "SCC", "UNK")


def photo(label, number):
    """A 50 x 50 square of the class, which lies further right with each number."""
    labels = np.zeros((SIDE, SIDE + 16), np.uint8)
    labels[20:70, 4 + 5 * (number % 10) :][:, :50] = label
    noise = np.random.default_rng([label, number]).integers(0, 30, (*labels.shape, 3))
    return np.where(labels[..., None] > 0, COLOURS[label], noise).astype(np.uint8), labels


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def plain(root, *, classes=8, each=8, names=None):
    for label in range(1, classes + 1):
        for number in range(each):
            rgb, labels = photo(label, number)
            save(root / f"images/{label}-{number}.png", rgb)
            save(root / f"masks/{label}-{number}.png", labels)
    write(root / "classes.json", json.dumps(dict(enumerate(names or [f"thing {n}" for n in range(classes)], 1))))
    return root


def pascal(root):
    """Of each class's six photos, 0 and 1 are VOC's train, 2 and 3 its val, and SBD has 1, 3, 4 and 5."""
    voc, sbd = root / "VOCdevkit/VOC2012", root / "benchmark_RELEASE/dataset"
    lists = {"train": [], "val": []}
    for label in (1, 2, 6, 7, 20):
        for number in range(6):
            name, (rgb, labels) = f"2008_{label:03}{number:03}", photo(label, number)
            if number in (1, 3, 4, 5):
                save(sbd / f"img/{name}.jpg", rgb)
                (sbd / "cls").mkdir(exist_ok=True)
                scipy.io.savemat(sbd / f"cls/{name}.mat", {"GTcls": {"Boundaries": 0, "Segmentation": labels}})
            if number < 4:
                labels[0], labels[80:, :9] = 255, 3
                mask = PIL.Image.fromarray(labels)
                mask.putpalette(COLOURS.astype(np.uint8).tobytes())
                save(voc / f"JPEGImages/{name}.jpg", rgb)
                (voc / "SegmentationClass").mkdir(exist_ok=True)
                mask.save(voc / f"SegmentationClass/{name}.png")
                lists["train" if number < 2 else "val"].append(name)
    for part, names in lists.items():
        write(voc / f"ImageSets/Segmentation/{part}.txt", "".join(f"{name}\n" for name in names))
    return root


def coco(root):
    """Eight categories whose ids have gaps. Each photo has a crowd along its top."""
    crowd = np.zeros((SIDE, SIDE + 16), np.uint8, order="F")
    crowd[:5] = 1
    runs = coco_mask.encode(crowd) | {"counts": [0, *[5, SIDE - 5] * (SIDE + 16)]}
    for part, first in (("train2014", 0), ("val2014", 2)):
        images, objects = [], []
        for label in range(1, 9):
            for number in (first, first + 1):
                image = {"id": 10 * label + number, "height": SIDE, "width": SIDE + 16}
                images.append(image | {"file_name": f"COCO_{part}_{image['id']:012}.jpg"})
                save(root / part / images[-1]["file_name"], photo(label, number)[0])
                left, shared = 4 + 5 * number, {"image_id": image["id"], "category_id": 3 * label}
                corners = [left, 20, left + 50, 20, left + 50, 70, left, 70]
                objects.append(shared | {"segmentation": [corners], "area": 2500, "iscrowd": 0})
                objects.append(shared | {"segmentation": runs, "area": 560, "iscrowd": 1})
        categories = [{"id": 3 * label, "name": f"thing {label}"} for label in range(8, 0, -1)]
        content = {"images": images, "annotations": objects, "categories": categories}
        write(root / f"annotations/instances_{part}.json", json.dumps(content))
    return root


def isic(root):
    """Six photos a diagnosis. Of 2019's, the first three have masks, but for SCC, and the last two show one lesion."""
    old, new, lesions = (
        ["image_id,melanoma,seborrheic_keratosis"],
        [",".join(["image", *ISIC_2019])],
        ["image,lesion_id"],
    )
    for label, diagnosis in enumerate(ISIC_2019[:-1], 1):
        for number in range(6):
            name, (rgb, labels) = f"ISIC_{label:04}{number:03}", photo(label, number)
            mask = np.uint8(255) * (labels > 0)
            save(root / f"ISIC_2019_Training_Input/{name}.jpg", rgb)
            new.append(",".join([name, *(f"{each == diagnosis:.1f}" for each in ISIC_2019)]))
            lesions.append(f"{name},{f'HAM_{label}' if number > 3 else ''}")
            if diagnosis in ("MEL", "NV", "BKL"):
                save(root / f"ISIC-2017_Training_Data/{name}.jpg", rgb)
                save(root / f"ISIC-2017_Training_Part1_GroundTruth/{name}_segmentation.png", mask)
                old.append(f"{name},{diagnosis == 'MEL':.1f},{diagnosis == 'BKL':.1f}")
            elif number < 3 and diagnosis != "SCC":
                save(root / f"HAM10000_segmentations_lesion_tschandl/{name}_segmentation.png", mask)
    write(root / "ISIC-2017_Training_Part3_GroundTruth.csv", "\n".join(old))
    write(root / "ISIC_2019_Training_GroundTruth.csv", "\n".join(new))
    write(root / "ISIC_2019_Training_Metadata.csv", "\n".join(lesions))
    return root


def body(side=160):
    """Upright (slice, row, column) organs 1 to 4 from the feet up: the kidneys below, the liver and spleen above."""
    labels = np.zeros((11, 16, 16), np.uint8)
    labels[5:10, 5:9, 4:7], labels[1:7, 9:11, 5:7], labels[1:7, 9:11, 9:11], labels[6:10, 6:8, 10:12] = 1, 2, 3, 4
    return labels.repeat(side // 16, 1).repeat(side // 16, 2)


def save_nifti(path, upright, spacing):
    path.parent.mkdir(parents=True, exist_ok=True)
    affine = np.diag([-spacing, spacing, 7.7, 1])
    nibabel.save(nibabel.Nifti1Image(upright.astype(np.int16)[:, ::-1].transpose(2, 1, 0), affine), path)


def chaos_nifti(root, patients=10):
    for number in range(1, patients + 1):
        save_nifti(root / f"chaos_MR_T2_normalized/image_{number}.nii.gz", number + 200 * body().astype(int), 2)
        save_nifti(root / f"chaos_MR_T2_normalized/label_{number}.nii.gz", body(), 2)
    return root


def chaos_dicom(root, patients=2):
    """The files' names run from the head down."""
    for number in range(1, patients + 1):
        folder = root / f"CHAOS_Train_Sets/Train_Sets/MR/{number}/T2SPIR"
        for index, labels in enumerate(body()):
            name = f"IMG-0002-{20 - index:05}"
            tags = {"PixelSpacing": [2, 2], "ImageOrientationPatient": [1, 0, 0, 0, 1, 0], "Modality": "MR"}
            dataset = dicom_image(number + 200 * labels.astype(np.uint16), position=[0, 0, 7.7 * index], **tags)
            save_dicom(folder / f"DICOM_anon/{name}.dcm", dataset)
            save(folder / f"Ground/{name}.png", 63 * labels)
    return root


def btcv(root, patients=10):
    """Air, water and bright organs, with a stomach (7) that is none of the four."""
    labels = np.array([0, 6, 2, 3, 1])[body()]
    labels[3, 50:60, 70:80] = 7
    voxels = np.full(labels.shape, -1000)
    voxels[:, 36:124, 36:124] = 0
    for number in range(1, patients + 1):
        save_nifti(root / f"RawData/Training/img/img{number:04}.nii.gz", voxels + 30 * labels + number, 0.8)
        save_nifti(root / f"RawData/Training/label/label{number:04}.nii.gz", labels, 0.8)
    save_nifti(root / "RawData/Testing/img/img0061.nii.gz", voxels, 0.8)
    return root
