import subprocess
import sys
from pathlib import Path

import detectors.compiled


def test_a_changed_constant_in_another_module_is_not_served_from_the_cache(tmp_path):
    package = tmp_path / "detectors"
    package.mkdir()
    (package / "__init__.py").touch()
    (package / "compiled.py").write_bytes(Path(detectors.compiled.__file__).read_bytes())
    (package / "user.py").write_text(
        "from detectors.compiled import compiled\nfrom detectors.sizes import SIZE\n@compiled\ndef f(): return SIZE\n"
    )
    program = "from detectors.user import f; print(f(), f.stats.cache_hits.total())"

    def size_and_cache_hits(size):
        (package / "sizes.py").write_text(f"SIZE = {size}")
        return subprocess.check_output([sys.executable, "-B", "-c", program], cwd=tmp_path, text=True).split()

    assert [size_and_cache_hits(size) for size in (1, 1, 2)] == [["1", "0"], ["1", "1"], ["2", "0"]]
