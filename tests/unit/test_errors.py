"""The public hierarchy of errors."""

import pytest

import kgstore
from kgstore import errors

BASES = {
    "KgstoreError": (Exception,),
    "InputError": (errors.KgstoreError, ValueError),
    "BadIndexError": (errors.InputError, IndexError),
    "UnknownNameError": (errors.KgstoreError, LookupError),
    "NotEnoughDataError": (errors.KgstoreError,),
    "StorageError": (errors.KgstoreError,),
    "StoreVersionError": (errors.StorageError,),
    "LockTimeoutError": (errors.StorageError,),
    "QueryError": (errors.KgstoreError,),
    "LlmError": (errors.KgstoreError,),
}


@pytest.mark.parametrize("name", [name for name in vars(errors) if name.endswith("Error")])
def test_error_is_exported_documented_and_has_expected_bases(name):
    error = getattr(kgstore, name)
    assert name in kgstore.__all__
    assert error.__doc__
    assert error.__bases__ == BASES[name]
