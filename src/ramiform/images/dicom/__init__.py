"""DICOM files and series. Only pixels and geometry leave this package, never a header's text.

Sections such as "PS3.3 C.7.6.2" are those of the DICOM standard.
"""

from ramiform.images.dicom.read import read_dicom
from ramiform.images.dicom.series import series_key

__all__ = ["read_dicom", "series_key"]
