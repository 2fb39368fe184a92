"""Both ways to install with pip, and the module's own tests in what they install. pip needs its index."""

import json
import shutil
import sys

from support import ROOT, InstallTest, blocks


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

    def test_from_a_folder(self):
        environment = self.home / "venv"
        self.follow(0)
        record = self.check_program(environment / "bin/tilecast")
        self.check_torch_runner(next(environment.glob("lib/*/site-packages/tilecast/libexec")))
        script = "import tilecast; print(tilecast.predict(kernel='flash_attn', hw='h100.json')[0]['time_us'])"
        self.assertEqual(float(self.shell(f'{environment}/bin/python -c "{script}"')), record["time_us"])

        self.shell(f"{environment}/bin/pip install --quiet pandas pandas-stubs mypy")
        self.shell(f"{environment}/bin/python -B -m unittest discover '{ROOT}/tests/python'")
        code = blocks("python.md") + blocks("plans.md")
        manual = "\n".join(text for language, _, text in code if language == "python")
        (self.folder("elsewhere") / "manual.py").write_text(manual)
        self.shell(f"{environment}/bin/python manual.py")
        self.shell(f"{environment}/bin/mypy --strict manual.py")

    def test_from_a_git_address(self):
        """pip builds from a clone, and the folder above is a clone too. So that wheel is this form's as well."""
        report = self.home / "report.json"
        self.follow(1, f"--dry-run --ignore-installed --report {report}")
        [package] = json.loads(report.read_text())["install"]
        self.assertEqual(package["metadata"]["name"], "tilecast")
        commit = self.shell("git rev-parse HEAD", "clone").strip()
        self.assertEqual(package["download_info"]["vcs_info"]["commit_id"], commit)
