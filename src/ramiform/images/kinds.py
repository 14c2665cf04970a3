"""Recognise image files without importing a decoder."""

HEAD_BYTES = 132  # enough for every signature
SUFFIXES = {
    **dict.fromkeys([".png", ".jpg", ".jpeg", ".gif", ".bmp", ".pbm", ".pgm", ".ppm"], "picture"),
    **dict.fromkeys([".tif", ".tiff", ".btf", ".lsm"], "tiff"),
    **dict.fromkeys([".nii", ".nii.gz", ".nrrd", ".nhdr", ".mha", ".mhd"], "volume"),
    **dict.fromkeys([".dcm", ".dicom", ".ima"], "dicom"),
}
SIGNATURES = {
    "picture": (b"\x89PNG", b"\xff\xd8\xff", b"GIF87a", b"GIF89a"),
    "tiff": (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+"),
    "volume": (b"NRRD000",),
}


def image_suffix(name: str) -> str:
    """Return the ending that marks ``name`` as an image, in lower case, or ""."""
    return next((suffix for suffix in SUFFIXES if name.lower().endswith(suffix)), "")


def image_kind(name: str, head: bytes = b"") -> str | None:
    """Return "picture", "tiff", "volume", "dicom" or None. A signature outranks the name."""
    if head[128:132] == b"DICM":
        return None if name.upper().endswith("DICOMDIR") else "dicom"
    for kind, signatures in SIGNATURES.items():
        if head.startswith(signatures):
            return kind
    return SUFFIXES.get(image_suffix(name))


def is_image(name: str, head: bytes = b"") -> bool:
    """Tell from a file's name and its first ``HEAD_BYTES`` bytes whether it is an image."""
    return image_kind(name, head) is not None
