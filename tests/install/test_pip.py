"""Both ways to install with pip, and the module's own tests in what they install. pip needs its index."""

import json
import re
import shlex
import shutil
import sys

from support import ROOT, InstallTest, blocks

TORCH_STAND_IN = """
from types import SimpleNamespace
from tensors import Tensor
cuda, nn = SimpleNamespace(is_available=lambda: False), SimpleNamespace(Module=object)
def empty(*shape, dtype="float32", device): return Tensor(dtype, *shape)
"""
MYPY_SETTINGS = """
[mypy]
[mypy-torch.*,triton.*]
ignore_missing_imports = true
follow_imports = skip
follow_imports_for_stubs = true
"""


class PipTest(InstallTest):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        # The working tree becomes a repository of its own, so that both forms have what is not yet committed.
        for name in cls.shell(f"git -C '{ROOT}' ls-files --cached --others --exclude-standard").splitlines():
            if (ROOT / name).exists():
                (cls.home / "source" / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(ROOT / name, cls.home / "source" / name)
        cls.shell("git init -q && git add -A && git -c user.name=test -c user.email=test commit -qm test", "source")
        cls.shell(f"'{sys.executable}' -m venv venv && git clone -q source clone", ".")
        # With the settings of the ci preset, ccache gives the wheel the objects that the C++ tests were built from.
        cls.environment |= {
            "CXX": cls.environment.get("CXX", "c++"),
            "SKBUILD_BUILD_DIR": "build",
            "SKBUILD_CMAKE_DEFINE": "TILECAST_TESTS=OFF;TILECAST_WARNINGS_AS_ERRORS=ON",
        }

    def follow(self, block, options=""):
        command = blocks("install.md", "With pip")[block][2].replace("pip install", f"pip install {options}")
        return self.shell(f"source {self.home}/venv/bin/activate\n{command}", "clone")

    def extra(self, name):
        """What the installed wheel asks for under that name."""
        metadata = next(self.home.glob("venv/lib/*/site-packages/tilecast-*.dist-info/METADATA")).read_text()
        [requirement] = re.findall(rf'^Requires-Dist: (.*); extra == "{name}"$', metadata, re.MULTILINE)
        return shlex.quote(requirement)

    def test_from_a_folder(self):
        environment = self.home / "venv"
        self.follow(0)
        record = self.check_program(environment / "bin/tilecast")
        self.check_torch_runner(next(environment.glob("lib/*/site-packages/tilecast/libexec")))
        script = "import tilecast; print(tilecast.predict(kernel='flash_attn', hw='h100.json')[0]['time_us'])"
        self.assertEqual(float(self.shell(f'{environment}/bin/python -c "{script}"')), record["time_us"])

        # Not the extra `torch`, whose wheels are gigabytes. The few tests that need it are skipped.
        self.shell(
            f"{environment}/bin/pip install --quiet --no-compile pandas pandas-stubs mypy {self.extra('triton')}"
        )
        self.shell(f"{environment}/bin/python -B -m unittest discover '{ROOT}/tests/python'")
        code = blocks("python.md") + blocks("plans.md")
        manual = "\n".join(text for language, _, text in code if language == "python")
        (self.folder("elsewhere") / "manual.py").write_text(manual)
        # The manual asks of PyTorch only tensors without data.
        (self.folder("stand_in") / "torch.py").write_text(TORCH_STAND_IN)
        self.shell(f"{environment}/bin/python -B manual.py", PYTHONPATH=f"{self.home}/stand_in:{ROOT}/tests/python")
        (self.folder("elsewhere") / "mypy.ini").write_text(MYPY_SETTINGS)
        self.shell(f"{environment}/bin/mypy --strict --allow-untyped-decorators manual.py")

        # The tests above had the newest Triton, and these need the one whose compiler is modelled.
        self.shell(f"{environment}/bin/pip install --quiet --no-compile 'triton==3.6.*'")
        tests = f"{ROOT}/tests/python"
        self.shell(f"{environment}/bin/python -B -m unittest test_triton_compiler.CompilerTest", PYTHONPATH=tests)

    def test_from_a_git_address(self):
        """pip builds from a clone, and the folder above is a clone too. So that wheel is this form's as well."""
        report = self.home / "report.json"
        self.follow(1, f"--dry-run --ignore-installed --report {report}")
        [package] = json.loads(report.read_text())["install"]
        self.assertEqual(package["metadata"]["name"], "tilecast")
        commit = self.shell("git rev-parse HEAD", "clone").strip()
        self.assertEqual(package["download_info"]["vcs_info"]["commit_id"], commit)
