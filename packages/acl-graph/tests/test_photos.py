import numpy as np
import pytest
from PIL import Image, ImageCms

from acl.core import AclError, FileError, MissingFileError, QuantizationInfo
from acl.graph.graph import TensorSpec
from acl.graph.photos import Preprocessing, read_photo

PIXELS = np.random.default_rng(0).integers(0, 256, (6, 8, 3), np.uint8)
PHOTO = Image.fromarray(PIXELS)
GREY = np.repeat(PIXELS[:, :, :1], 3, axis=2)


def spec(shape, dtype=np.float32, quantization=None):
    return TensorSpec("image", shape, np.dtype(dtype), quantization)


@pytest.mark.parametrize(
    ("name", "image", "expected"),
    [
        ("upper.PNG", PHOTO, PIXELS),
        ("palette.gif", PHOTO.quantize(), PIXELS),
        ("alpha.png", PHOTO.convert("RGBA"), PIXELS),
        ("cmyk.tiff", PHOTO.convert("CMYK"), PIXELS),
        ("grey.png", Image.fromarray(GREY[:, :, 0]), GREY),
        ("grey_alpha.png", Image.fromarray(GREY[:, :, 0]).convert("LA"), GREY),
        ("deep.png", Image.fromarray(GREY[:, :, 0] * np.uint16(257)), GREY),
        ("deep.pgm", Image.fromarray(GREY[:, :, 0] * np.uint16(257)), GREY),
        ("deep_big_endian.tiff", Image.fromarray((GREY[:, :, 0] * np.uint16(257)).astype(">u2")), GREY),
        ("float.tiff", Image.fromarray(GREY[:, :, 0] / np.float32(255)), GREY),
        ("dark.pgm", Image.fromarray(np.full((6, 8), 100, np.uint16)), np.zeros_like(GREY)),
        ("8_bits_in_32.tiff", Image.fromarray(GREY[:, :, 0]).convert("I"), GREY),
        ("16_bits_in_32.tiff", Image.fromarray(GREY[:, :, 0] * np.int32(257)), GREY),
        ("8_bits_in_float.tiff", Image.fromarray(GREY[:, :, 0]).convert("F"), GREY),
        ("clear.png", Image.new("RGBA", (8, 6), (9, 9, 9, 0)), np.full_like(PIXELS, 255)),
    ],
)
def test_each_kind_of_photo_gives_its_pixels(tmp_path, name, image, expected):
    image.save(tmp_path / name)
    np.testing.assert_array_equal(read_photo(tmp_path / name), expected)


def test_a_profile_of_other_colours_than_the_photos_is_ignored(tmp_path):
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    PHOTO.convert("CMYK").save(tmp_path / "converted.tiff", icc_profile=profile)
    np.testing.assert_array_equal(read_photo(tmp_path / "converted.tiff"), PIXELS)


def test_exif_rotation_is_applied(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6  # to be shown a quarter turn clockwise
    Image.fromarray(np.rot90(PIXELS)).save(tmp_path / "turned.png", exif=exif)
    np.testing.assert_array_equal(read_photo(tmp_path / "turned.png"), PIXELS)


def test_bad_photos_are_refused_with_the_cause(tmp_path):
    PHOTO.save(tmp_path / "whole.png")
    (tmp_path / "cut.png").write_bytes((tmp_path / "whole.png").read_bytes()[:100])
    (tmp_path / "text.jpg").write_text("not a photo")
    Image.fromarray(np.float32([[0, 300]])).save(tmp_path / "bright.tiff")
    for name, cause in [
        ("cut.png", "truncated"),
        ("text.jpg", "not an image"),
        ("bright.tiff", "300"),
        ("", "directory"),
    ]:
        with pytest.raises(FileError, match=cause):
            read_photo(tmp_path / name)
    with pytest.raises(MissingFileError, match=r"absent\.png"):
        read_photo(tmp_path / "absent.png")


def test_float_inputs_are_normalized_in_their_own_layout():
    steps = Preprocessing(mean=(0.1, 0.2, 0.3), std=(0.5,), bgr=True)
    expected = (PIXELS[None, :, :, ::-1] / 255 - [0.1, 0.2, 0.3]) / 0.5
    np.testing.assert_allclose(steps.apply(PHOTO, spec((None, 6, 8, 3))), expected, atol=1e-6)
    np.testing.assert_allclose(steps.apply(PHOTO, spec((1, 3, 6, 8))), expected.transpose(0, 3, 1, 2), atol=1e-6)


def test_8_bit_inputs_get_pixels_unless_told_otherwise():
    signed = spec((1, 6, 8, 3), np.int8, QuantizationInfo(2 / 255, 0))
    np.testing.assert_array_equal(Preprocessing().apply(PHOTO, signed)[0], PIXELS.astype(int) - 128)
    np.testing.assert_allclose(Preprocessing(mean=(0,)).apply(PHOTO, signed)[0], PIXELS / 2, atol=0.5)


def test_a_crop_keeps_the_centre():
    cropped = Preprocessing(crop=2 / 3).apply(PHOTO, spec((1, 4, 4, 3), np.uint8))
    np.testing.assert_array_equal(cropped[0], PIXELS[1:5, 2:6])


def test_free_sizes_grey_inputs_and_fixed_batches():
    assert Preprocessing().apply(PHOTO, spec((None, 3, None, None))).shape == (1, 3, 224, 224)
    assert Preprocessing(size=(5, 7)).apply(PHOTO, spec((2, None, None, 1))).shape == (2, 5, 7, 1)


@pytest.mark.parametrize(
    ("settings", "shape", "cause"),
    [
        ({}, (1, 1960), "no batch of images"),
        ({"size": (5, 5)}, (1, 6, 8, 3), r"takes \(6, 8\) pixels"),
        ({"mean": (0, 0)}, (1, 6, 8, 3), "do not fit 3 channel"),
        ({"std": (0,)}, (1, 6, 8, 3), "std not 0"),
        ({"crop": 2}, (1, 6, 8, 3), "crop must be"),
        ({}, (1, 20000, 20000, 3), "limit"),
    ],
)
def test_preprocessing_that_cannot_fit_is_refused(settings, shape, cause):
    with pytest.raises(AclError, match=cause):
        Preprocessing(**settings).apply(PHOTO, spec(shape))
