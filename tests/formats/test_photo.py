import shutil
import struct
import zlib
from pathlib import Path

import imagecodecs
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image, ImageOps

from fewseg.errors import InputError
from fewseg.formats.palette import class_colour
from fewseg.formats.pictures import read_mask
from tests.formats.phantoms import noise, picture_of, save_mask, source_of

RGB = noise(6, 9, 3)


@pytest.mark.parametrize(("name", "format"), [("a.png", "PNG"), ("a.bmp", "BMP"), ("a.webp", "WEBP"), ("a.jpg", "PNG")])
def test_lossless_files_give_their_pixels(tmp_path, name, format):
    Image.fromarray(RGB).save(tmp_path / name, format, lossless=True)
    assert_array_equal(picture_of(tmp_path / name).pixels, RGB)


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".webp", ".tif"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_every_orientation_is_shown_as_a_viewer_would(tmp_path, suffix, orientation):
    path = tmp_path / f"a{suffix}"
    exif = Image.Exif()
    exif[0x0112] = orientation
    Image.fromarray(RGB).save(path, exif=exif)
    with path.open("rb") as file, Image.open(file) as image:
        expected = np.asarray(ImageOps.exif_transpose(image))
    assert expected.shape == ((9, 6, 3) if orientation > 4 else (6, 9, 3))
    assert_array_equal(picture_of(path).pixels, expected)
    assert_array_equal(read_mask(source_of(path)).values, expected)


@pytest.mark.parametrize("suffix", [".jpg", ".tif"])
def test_cmyk_becomes_rgb(tmp_path, suffix):
    Image.new("RGB", (8, 8), (200, 30, 90)).convert("CMYK").save(tmp_path / f"a{suffix}", dpi=(300, 300))
    picture = picture_of(tmp_path / f"a{suffix}")
    assert np.abs(picture.pixels - np.array([200, 30, 90])).max() <= 2
    assert picture.spacing is None


@pytest.mark.parametrize("shape", [(6, 9), (6, 9, 3)])
def test_sixteen_bits_are_kept(tmp_path, shape):
    values = noise(*shape, dtype=np.uint16, top=4096)
    (tmp_path / "a.png").write_bytes(imagecodecs.png_encode(values))
    assert_array_equal(picture_of(tmp_path / "a.png").pixels, values, strict=True)


@pytest.mark.parametrize("colours", [1, 3])
def test_what_alpha_hides_is_white_in_a_picture_and_kept_in_a_mask(tmp_path, colours):
    values = noise(6, 9, colours + 1, top=200) + 1
    values[0, 0, -1] = 0
    Image.fromarray(values).save(tmp_path / "a.png")
    expected = values[..., :-1].copy()
    expected[0, 0] = 255
    assert_array_equal(picture_of(tmp_path / "a.png").pixels, expected.squeeze())
    mask = read_mask(source_of(tmp_path / "a.png"))
    assert mask.channels
    assert_array_equal(mask.values, values)


def test_a_palette_gives_colours_in_a_picture_and_indices_in_a_mask(tmp_path):
    indices, colours = noise(6, 9, top=3), np.array([[0, 0, 0], [9, 200, 30], [250, 0, 7]], np.uint8)
    image = Image.fromarray(indices)
    image.putpalette(colours.tobytes())
    image.save(tmp_path / "a.png", transparency=0)
    assert_array_equal(picture_of(tmp_path / "a.png").pixels, colours[indices])
    mask = read_mask(source_of(tmp_path / "a.png"))
    assert_array_equal(mask.values, indices)
    assert_array_equal(mask.palette, colours)
    image.save(tmp_path / "a.png", transparency=2)
    assert_array_equal(read_mask(source_of(tmp_path / "a.png")).values[..., 3] == 0, indices == 2)


def test_one_bit(tmp_path):
    bits = noise(6, 9, top=2).astype(bool)
    Image.fromarray(bits).save(tmp_path / "a.png")
    assert_array_equal(picture_of(tmp_path / "a.png").pixels, bits * np.uint8(255), strict=True)
    assert_array_equal(read_mask(source_of(tmp_path / "a.png")).values.view(np.uint8), bits)


@pytest.mark.parametrize("lossless", [False, True])
@pytest.mark.parametrize("options", [{}, {"icc_profile": b"VP8L VP8 "}])
def test_a_webp_is_lossy_by_its_codec(tmp_path, lossless, options):
    Image.fromarray(RGB).save(tmp_path / "a.webp", lossless=lossless, **options)
    assert read_mask(source_of(tmp_path / "a.webp")).lossy != lossless


def test_only_lossy_files_say_so(tmp_path):
    for name in ("a.jpg", "a.png"):
        Image.fromarray(RGB).save(tmp_path / name)
        assert read_mask(source_of(tmp_path / name)).lossy == (name == "a.jpg")


def test_a_picture_of_many_strips_is_whole(tmp_path):
    values = np.add.outer(np.arange(2100), np.arange(2100)).astype(np.uint8)
    Image.fromarray(values).save(tmp_path / "a.bmp")
    assert_array_equal(picture_of(tmp_path / "a.bmp").pixels, values)


def test_a_phones_extra_frames_are_ignored_but_an_animation_is_refused(tmp_path):
    first, second = Image.new("L", (8, 8), 10), Image.new("L", (8, 8), 200)
    first.save(tmp_path / "a.jpg", "MPO", save_all=True, append_images=[second])
    assert picture_of(tmp_path / "a.jpg").pixels.max() == 10
    first.save(tmp_path / "a.png", save_all=True, append_images=[second])
    with pytest.raises(InputError, match=r"a\.png: It holds several frames"):
        picture_of(tmp_path / "a.png")


@pytest.mark.parametrize("name", ["a.jpg", "a.png"])
def test_half_a_file_is_refused(tmp_path, name):
    Image.fromarray(noise(64, 64, 3)).save(tmp_path / name)
    content = (tmp_path / name).read_bytes()
    (tmp_path / name).write_bytes(content[: len(content) // 2])
    with pytest.raises(InputError, match="cut short"):
        picture_of(tmp_path / name)


@pytest.mark.parametrize("side", [25_000, 100_000])
def test_a_picture_past_the_limit_is_refused_from_its_header(tmp_path, side):
    Image.new("L", (1, 1)).save(tmp_path / "a.png")
    content = bytearray((tmp_path / "a.png").read_bytes())
    content[16:24] = struct.pack(">II", side, side)
    content[29:33] = struct.pack(">I", zlib.crc32(content[12:29]))
    (tmp_path / "a.png").write_bytes(content)
    with pytest.raises(InputError, match=r"a\.png: .* past the limit of 600 million"):
        picture_of(tmp_path / "a.png")


@pytest.mark.parametrize(("top", "mode"), [(255, "P"), (300, "I;16")])
def test_a_mask_keeps_its_ids(tmp_path, top, mode):
    Image.fromarray(RGB).save(tmp_path / "a.jpg")
    labels = noise(6, 9, dtype=np.uint16, top=3)
    labels[1, 2] = top
    with Image.open(save_mask(tmp_path / "a.jpg", labels)) as mask:
        assert mask.mode == mode
        assert_array_equal(np.asarray(mask), labels)
        assert mode != "P" or mask.convert("RGB").getpixel((2, 1)) == class_colour(top)


def test_class_colours_are_distinct():
    assert len({class_colour(class_id) for class_id in range(256)}) == 256


@pytest.mark.parametrize("name", ["a.HEIC", "a.jpg"])
def test_heic_is_turned_once(tmp_path, name):
    """The sample is stored 48 wide, with red at the top left and blue at the bottom right, and orientation 6."""
    shutil.copy(Path(__file__).with_name("turned.heic"), tmp_path / name)
    corners = picture_of(tmp_path / name).pixels[4::40, 4::24] > 128
    assert_array_equal(corners, [[[0, 0, 0], [1, 0, 0]], [[0, 0, 1], [0, 0, 0]]])
