import hashlib

import pytest

BUNDLE = b"a.txt 0 5\nb.txt 5 5\n\nhelloworld"
FILES = {"a.txt": b"hello", "b.txt": b"world"}


def test_a_bundle_is_kept_for_its_owner_and_unpacked(main):
    shelf = main.Shelf()
    main.upload_bundle(shelf, "ben", b"b.txt 0 3\n\nxyz")
    main.upload_bundle(shelf, "ana", BUNDLE)
    assert main.fetch_entry(shelf, "ana", "b.txt") == b"world"
    assert main.unpack_bundle(BUNDLE) == FILES


def test_only_approved_files_are_installed(main):
    approved = {name: hashlib.sha256(content).hexdigest() for name, content in FILES.items()}
    assert main.install_bundle(approved, BUNDLE) == FILES
    with pytest.raises(main.archive.Rejected):
        main.install_bundle(approved, BUNDLE.replace(b"world", b"there"))
