import pyarrow as pa
import pytest
from pyarrow import fs

from cnl_ray.core.errors import InputError
from cnl_ray.engine.cluster import check_storage
from cnl_ray.files import Location


def test_a_storage_that_cannot_rename_is_refused_and_left_empty(tmp_path):
    class LikeAzureBlob(fs.LocalFileSystem):
        def move(self, source, target):
            raise pa.ArrowNotImplementedError("FileSystem::Move() is not implemented for Azure Storage accounts")

    with pytest.raises(InputError, match=r"cannot rename a file.*hierarchical namespace"):
        check_storage(Location(LikeAzureBlob(), str(tmp_path), origin="abfs://box"))
    assert not list(tmp_path.iterdir())
