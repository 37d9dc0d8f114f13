"""Makes NIfTI images for the tests of jobs, and checks results against nibabel and NumPy."""

import gzip
import sys
from pathlib import Path

import nibabel as nib
import numpy as np

AFFINE = np.array([[-2.0, 0, 0, 10], [0, 2, 0, -12], [0, 0, 2.5, -7], [0, 0, 0, 1]])
SHAPE = (19, 23, 17)


def save(path, values, dtype, order="<", kind=nib.Nifti1Image, affine=AFFINE):
    header = kind.header_class(endianness=order)
    header.set_data_dtype(dtype)
    image = kind(values, affine, header)
    if "extended" in path.name:
        image.header.extensions.append(nib.nifti1.Nifti1Extension("comment", b"x" * 1000))
    path.parent.mkdir(parents=True, exist_ok=True)
    nib.save(image, path)


def make(root):
    """Fills good/ with one image of each encoding, close/ with large and nearly equal values, and bad/."""
    random = np.random.default_rng(1)
    for dtype in "u1 i1 u2 i2 u4 i4 f4 f8".split():
        for order, ending in ("<", "little.nii"), (">", "big.nii.gz"):
            # Reals in an integer type make nibabel choose a slope and an intercept.
            save(root / "good" / f"{dtype}-{ending}", random.uniform(-50, 200, SHAPE), dtype, order)
    for order, name in ("<", "two.nii.gz"), (">", "two-big.nii"):
        save(root / "good" / name, random.uniform(0, 99, SHAPE), "i2", order, nib.Nifti2Image)
    save(root / "good" / "extended.nii", random.uniform(0, 99, SHAPE), "f4")
    whole = (root / "good" / "extended.nii").read_bytes()
    (root / "good" / "members.nii.gz").write_bytes(gzip.compress(whole[:999]) + gzip.compress(whole[999:]))
    for i in range(3):
        save(root / "close" / f"{i}.nii", 1e9 + random.uniform(0, 1, SHAPE), "f8", kind=nib.Nifti2Image)

    bad = root / "bad"
    save(bad / "shape.nii", np.zeros((19, 23, 18)), "u1")
    save(bad / "flipped.nii", np.zeros(SHAPE), "u1", affine=np.diag([-1, 1, 1, 1]) @ AFFINE)
    save(bad / "complex.nii", np.zeros(SHAPE, "c8"), "c8")
    packed = gzip.compress(whole)
    for name, content in {
        "empty.nii.gz": b"",
        "text.nii": b"not an image\n",
        "header.nii": whole[:100],
        "short.nii": whole[:-4],
        "short.nii.gz": packed[:-100],
        "checksum.nii.gz": packed[:-8] + bytes([packed[-8] ^ 1]) + packed[-7:],
    }.items():
        (bad / name).write_bytes(content)


def check(arguments):
    """Takes results, "--" and the images. Prints the mean of each result's voxels."""
    split = arguments.index("--")
    images = [nib.load(path) for path in arguments[split + 1 :]]
    stack = np.stack([image.get_fdata(caching="unchanged") for image in images])
    expected = {"mean.nii.gz": stack.mean(axis=0), "std.nii.gz": stack.std(axis=0)}
    assert split > 0
    for path in arguments[:split]:
        result, wanted = nib.load(path), expected[Path(path).name]
        assert result.shape == wanted.shape, path
        assert np.allclose(result.affine, images[0].affine), path
        difference = np.abs(result.get_fdata() - wanted).max()
        assert difference <= 1e-4, f"{path} is off by {difference}"
        print(f"{result.get_fdata().mean():.6f}")


if sys.argv[1] == "make":
    make(Path(sys.argv[2]))
else:
    check(sys.argv[2:])
