import subprocess
import sys
from pathlib import Path

import pytest
from PIL import Image

from fewseg.errors import InputError
from fewseg.formats.pictures import read_picture
from fewseg.formats.sources import find_sources, stem_of


def touch(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()


def stems(*inputs, **options):
    return {source.name: source.stem for source in find_sources(inputs, **options)}


def test_subfolders_are_mirrored_and_strays_skipped(tmp_path):
    touch(tmp_path, "b.JPG", "sub [1]/细胞 a.v2.png", "scan.NII.GZ", "x.ome.tif", "notes.txt", "Thumbs.db")
    touch(tmp_path, ".DS_Store", "._b.JPG", "__MACOSX/b.jpg", ".git/c.png", ".partial-1.png")
    assert list(stems(tmp_path).items()) == [
        ("b.JPG", "b"),
        ("scan.NII.GZ", "scan"),
        ("sub [1]/细胞 a.v2.png", "sub [1]/细胞 a.v2"),
        ("x.ome.tif", "x"),
    ]


def test_colliding_names_keep_their_extension(tmp_path):
    touch(tmp_path, "a.jpg", "A.png", "a.jpg.png", "b.jpg")
    assert stems(tmp_path) == {"A.png": "A.png", "a.jpg": "a.jpg", "a.jpg.png": "a.jpg.png", "b.jpg": "b"}


def test_colliding_names_from_several_inputs_keep_their_folder(tmp_path):
    touch(tmp_path, "p/img/a.jpg", "q/img/a.jpg", "q/img/b.jpg")
    expected = {"b.jpg": "b", "p/img/a.jpg": "p/img/a", "q/img/a.jpg": "q/img/a"}
    assert stems(tmp_path / "p/img", tmp_path / "q/img") == expected
    assert stems(tmp_path / "q/img", tmp_path / "p/img") == expected


def test_names_that_differ_only_in_case_or_accents_are_numbered(tmp_path):
    touch(tmp_path, "caf\u00e9.jpg", "CAFE\u0301.jpg")
    if len(list(tmp_path.iterdir())) == 1:
        pytest.skip("this disk holds only one of them")
    assert sorted(stems(tmp_path).values()) == ["CAFE\u0301.jpg-1", "caf\u00e9.jpg-2"]


def test_a_file_given_twice_is_listed_once(tmp_path):
    touch(tmp_path, "sub/a.jpg")
    for inputs in ([tmp_path, tmp_path / "sub/a.jpg", tmp_path / "sub"], [tmp_path / "sub", tmp_path]):
        assert stems(*inputs) == {"sub/a.jpg": "sub/a"}


def test_the_output_is_no_input_even_from_a_shell_wildcard(tmp_path):
    touch(tmp_path, "a.jpg", "out/masks/a.png", "Thumbs.db")
    assert stems(tmp_path, exclude=[tmp_path / "out"]) == {"a.jpg": "a"}
    assert stems(*tmp_path.iterdir(), exclude=[tmp_path / "out"]) == {"a.jpg": "a"}


@pytest.mark.skipif(sys.platform == "win32", reason="links need a privilege")
def test_links_are_followed_but_not_in_circles(tmp_path):
    touch(tmp_path, "elsewhere/a.jpg", "in/b.jpg")
    (tmp_path / "in/linked").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "in/loop").symlink_to(tmp_path / "in")
    (tmp_path / "in/c.jpg").symlink_to(tmp_path / "gone.jpg")
    assert list(stems(tmp_path / "in")) == ["b.jpg", "c.jpg", "linked/a.jpg"]


def test_missing_and_empty_inputs_are_named(tmp_path):
    with pytest.raises(InputError, match="nowhere does not exist"):
        find_sources([tmp_path / "nowhere"])
    with pytest.raises(InputError, match="No images or scans"):
        find_sources([tmp_path])


@pytest.mark.parametrize("name", ["a.jpg", "a.tif", "a.nii.gz", "a.nrrd", "a.mha", "a.dcm", "a.heic"])
@pytest.mark.parametrize("content", [b"", b"<html>Not found</html>" * 40], ids=["empty", "text"])
def test_a_damaged_file_is_listed_and_fails_by_name(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    (source,) = find_sources([tmp_path])
    with pytest.raises(InputError, match=f"^{name}: It is damaged"):
        read_picture(source)


def test_a_named_file_of_another_format_says_what_is_read(tmp_path):
    touch(tmp_path, "a.czi")
    with pytest.raises(InputError, match=r"a\.czi: .* Save it as JPEG"):
        read_picture(*find_sources([tmp_path / "a.czi"]))


@pytest.mark.parametrize(
    ("name", "stem"), [("a.b.nii.gz", "a.b"), ("a.seg.nrrd", "a"), ("a.json", "a"), ("1.2.840.7", "1.2.840.7")]
)
def test_stem_of(name, stem):
    assert stem_of(Path(name)) == stem


def test_photos_load_no_library_for_scans(tmp_path):
    Image.new("RGB", (4, 3)).save(tmp_path / "a.jpg")
    script = """
import sys, pathlib
from fewseg.formats import exports, pictures, sources
pictures.read_picture(*sources.find_sources([pathlib.Path(sys.argv[1])]))
print(*{"torch", "SimpleITK", "nibabel", "pydicom", "highdicom", "tifffile", "scipy", "cv2"} & set(sys.modules))
"""
    assert subprocess.check_output([sys.executable, "-c", script, tmp_path], text=True).strip() == ""
