import numpy as np
import pytest
import tifffile
from numpy.testing import assert_array_equal
from PIL import Image

from fewseg.errors import InputError
from fewseg.formats.pictures import read_mask
from tests.formats.phantoms import noise, picture_of, save_mask, source_of


@pytest.fixture
def path(tmp_path):
    return tmp_path / "a.tif"


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.int32, np.float32])
@pytest.mark.parametrize(
    "options", [{"byteorder": ">"}, {"tile": (16, 16), "compression": "lzw"}, {"bigtiff": True, "compression": "zstd"}]
)
def test_values_are_kept_however_they_are_stored(path, dtype, options):
    values = (noise(20, 37, dtype=float, top=1 << 20) % (256 if dtype == np.uint8 else 60000)).astype(dtype)
    if dtype == np.float32:
        values[0, 1] = np.nan
    tifffile.imwrite(path, values, **options)
    assert_array_equal(picture_of(path).pixels, values, strict=True)


def test_twelve_packed_bits(path):
    values = noise(6, 10, dtype=np.uint16, top=4096)
    tifffile.imwrite(path, values, bitspersample=12)
    assert_array_equal(picture_of(path).pixels, values)


def test_colour_in_planes_or_as_jpeg(path):
    values = np.full((16, 32, 3), (200, 30, 90), np.uint8)
    tifffile.imwrite(path, np.moveaxis(values, -1, 0), photometric="rgb", planarconfig="separate")
    assert_array_equal(picture_of(path).pixels, values)
    tifffile.imwrite(path, values, compression="jpeg")
    assert np.abs(picture_of(path).pixels - values.astype(int)).max() <= 2


@pytest.mark.parametrize(("dtype", "top", "white"), [(np.uint8, 256, 255), (np.uint16, 999, 65535), (bool, 2, 255)])
def test_zero_as_white_is_inverted(path, dtype, top, white):
    values = noise(6, 9, dtype=dtype, top=top)
    tifffile.imwrite(path, values, photometric="miniswhite")
    assert_array_equal(picture_of(path).pixels, white - values * (255 if dtype is bool else 1))


def test_a_palette(path):
    image = Image.fromarray(noise(6, 9, 3)).quantize(5)
    image.save(path)
    assert_array_equal(picture_of(path).pixels, np.asarray(image.convert("RGB")))
    assert_array_equal(read_mask(source_of(path)).values, np.asarray(image))


def test_imagej_look_up_tables_do_not_change_intensities(path):
    values = noise(6, 9)
    tifffile.imwrite(path, values, imagej=True, colormap=noise(3, 256, dtype=np.uint16, top=65536))
    assert_array_equal(picture_of(path).pixels, values)


@pytest.mark.parametrize(
    ("axis", "options"),
    [
        (0, {"ome": True, "metadata": {"axes": "CYX"}}),
        (0, {"imagej": True, "metadata": {"axes": "CYX"}}),
        (2, {"photometric": "minisblack", "planarconfig": "contig"}),
        (2, {}),
    ],
)
def test_more_than_three_channels_must_be_chosen(path, axis, options):
    values = noise(20, 30, 5, dtype=np.uint16)
    tifffile.imwrite(path, np.moveaxis(values, 2, axis), **options)
    with pytest.raises(InputError, match=r"a\.tif: It has 5 channels, 0 to 4.*--channels 0,1,2"):
        picture_of(path)
    with pytest.raises(InputError, match="0 to 4"):
        picture_of(path, channels=[5])
    assert_array_equal(picture_of(path, channels=[4, 0, 2]).pixels, values[..., [4, 0, 2]])
    assert_array_equal(picture_of(path, channels=[3]).pixels, values[..., 3])
    assert_array_equal(picture_of(path, channels=[3, 1]).pixels, values[..., [3, 1, 0]] * [1, 1, 0])


def test_a_fourth_band_of_data_is_not_taken_for_alpha(path):
    values = noise(6, 9, 4, dtype=np.uint16)
    tifffile.imwrite(path, values, photometric="rgb")
    with pytest.raises(InputError, match="4 channels"):
        picture_of(path)
    values[..., 3] = 65535
    tifffile.imwrite(path, values, photometric="rgb")
    assert_array_equal(picture_of(path).pixels, values[..., :3])


def test_unnamed_pages_are_slices_unless_channels_are_chosen(path):
    values = noise(3, 20, 30)
    for page in values:
        tifffile.imwrite(path, page, append=True)
    assert_array_equal(picture_of(path).voxels, values)
    assert_array_equal(picture_of(path, channels=[2]).pixels, values[2])
    assert_array_equal(tifffile.imread(save_mask(path, values % 3)), values % 3)


def test_many_bands_on_an_unnamed_last_axis(path):
    values = noise(40, 50, 20)
    tifffile.imwrite(path, values)
    assert_array_equal(picture_of(path, channels=[19]).pixels, values[..., 19])


def test_cut_jpeg_data_is_not_filled_in(path):
    tifffile.imwrite(path, noise(64, 64, 3), compression="jpeg")
    path.write_bytes(path.read_bytes()[:-1000])
    with pytest.raises(InputError, match="cut short"):
        picture_of(path)


def test_two_unnamed_axes_are_refused(path):
    tifffile.imwrite(path, noise(2, 5, 6, 9))
    with pytest.raises(InputError, match="does not say which"):
        picture_of(path)


@pytest.mark.parametrize(
    "options",
    [
        {
            "ome": True,
            "metadata": {"PhysicalSizeZ": 2, "PhysicalSizeY": 500, "PhysicalSizeYUnit": "nm", "PhysicalSizeX": 0.25},
        },
        {"imagej": True, "resolution": (4, 2), "metadata": {"spacing": 2, "unit": "micron"}},
    ],
)
def test_a_z_stack_with_channels_keeps_its_scale(path, options):
    values = noise(3, 2, 6, 9)
    tifffile.imwrite(path, values, **{**options, "metadata": {"axes": "ZCYX", **options["metadata"]}})
    volume = picture_of(path, channels=[1])
    assert_array_equal(volume.voxels, values[:, 1])
    assert volume.spacing == pytest.approx((0.002, 0.0005, 0.00025))
    mask = picture_of(save_mask(path, values[:, 0] % 3))
    assert_array_equal(mask.voxels, values[:, 0] % 3)
    assert mask.spacing == pytest.approx(volume.spacing)


@pytest.mark.parametrize(("axes", "shape"), [("TYX", (3, 6, 9)), ("TZYX", (2, 3, 6, 9)), ("ZTYX", (2, 3, 6, 9))])
def test_time_is_neither_colour_nor_depth(path, axes, shape):
    values = noise(*shape, top=4)
    metadata = {"axes": axes, "PhysicalSizeX": 1, "PhysicalSizeY": 1, "PhysicalSizeZ": 1}
    tifffile.imwrite(path, values, ome=True, photometric="minisblack", metadata=metadata)
    volume = picture_of(path)
    assert volume.spacing is None
    with tifffile.TiffFile(save_mask(path, volume.voxels)) as mask:
        assert mask.series[0].axes == axes
        assert_array_equal(mask.asarray(), values)


def test_thumbnails_pyramids_and_no_data_masks_are_passed_over(path):
    values = noise(32, 48, 3)
    with tifffile.TiffWriter(path) as writer:
        writer.write(values, subifds=1, tile=(16, 16))
        writer.write(values[::2, ::2], subfiletype=1, tile=(16, 16))
        writer.write(values[::4, ::4])
        writer.write(np.ones((32, 48), bool), subfiletype=4, photometric="mask")
    assert_array_equal(picture_of(path).pixels, values)


def test_several_scenes_are_refused(path):
    with tifffile.TiffWriter(path, ome=True) as writer:
        writer.write(noise(6, 9))
        writer.write(noise(6, 9))
    with pytest.raises(InputError, match="2 separate images"):
        picture_of(path)


@pytest.mark.parametrize("options", [{}, {"imagej": True}, {"ome": True}, {"metadata": None, "compression": "zlib"}])
@pytest.mark.parametrize("kept", [0.3, 0.5, 0.8])
def test_part_of_a_stack_is_refused(path, options, kept):
    tifffile.imwrite(path, noise(6, 64, 64), **options)
    content = path.read_bytes()
    path.write_bytes(content[: int(len(content) * kept)])
    with pytest.raises(InputError, match="cut short"):
        picture_of(path)


def test_a_tiff_past_the_limit_is_refused_from_its_header(path):
    tifffile.imwrite(path, noise(6, 9), metadata=None)
    with tifffile.TiffFile(path, mode="r+") as tiff:
        for name in ("ImageWidth", "ImageLength", "RowsPerStrip"):
            tiff.pages.first.tags[name].overwrite(30_000)
    with pytest.raises(InputError, match="At 30000 x 30000 it is past the limit"):
        picture_of(path)


def test_a_geotiffs_mask_keeps_the_georeference_and_nothing_else(path):
    keys = (1, 1, 0, 3, 1024, 0, 1, 1, 1026, 34737, 8, 0, 3072, 0, 1, 32633)
    tags = [
        (33550, "d", 3, (10.0, 10.0, 0.0)),
        (33922, "d", 6, (0, 0, 0, 500000.0, 4100000.0, 0)),
        (34735, "H", 16, keys),
        (34737, "s", 0, "UTM 33N|"),
        (42113, "s", 0, "-9999"),
    ]
    values = noise(6, 9, dtype=np.float32)
    values[0, 0] = -9999
    tifffile.imwrite(path, values, extratags=tags, description="secret", byteorder=">")
    assert np.argwhere(np.isnan(picture_of(path).pixels)).tolist() == [[0, 0]]
    labels = noise(6, 9, top=3)
    written = save_mask(path, labels)
    with tifffile.TiffFile(path) as original, tifffile.TiffFile(written) as mask:
        assert mask.geotiff_metadata == original.geotiff_metadata
        assert mask.geotiff_metadata["ProjectedCSTypeGeoKey"] == 32633
        assert 42113 not in mask.pages.first.tags
    with Image.open(written) as mask:
        assert_array_equal(np.asarray(mask), labels)
    assert b"secret" not in written.read_bytes()


def test_a_plain_tiffs_mask_is_a_png(path):
    tifffile.imwrite(path, noise(6, 9))
    assert save_mask(path, noise(6, 9, top=2)).suffix == ".png"
