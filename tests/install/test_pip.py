"""Both ways to install with pip, and the module's own tests in what they install. pip needs its index."""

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
        # Unoptimised code compiles several times faster. With each build equally deep under one folder, ccache gives
        # the second the objects of the first.
        cls.environment |= {
            "SKBUILD_CMAKE_BUILD_TYPE": "None",
            "SKBUILD_BUILD_DIR": "build-wheel",
            "TMPDIR": str(cls.home),
            "CCACHE_BASEDIR": str(cls.home),
            "CCACHE_NOHASHDIR": "1",
        }

    def install(self, name, command):
        environment = self.home / name
        self.shell(
            f"'{sys.executable}' -m venv {environment} && source {environment}/bin/activate\n{command}", "source"
        )
        shutil.rmtree(self.home / "source/build-wheel", ignore_errors=True)
        record = self.check_program(environment / "bin/tilecast")
        self.check_torch_runner(next(environment.glob("lib/*/site-packages/tilecast/libexec")))
        script = "import tilecast; print(tilecast.predict(kernel='flash_attn', hw='h100.json')[0]['time_us'])"
        self.assertEqual(float(self.shell(f'{environment}/bin/python -c "{script}"')), record["time_us"])
        return environment

    def test_from_a_folder(self):
        environment = self.install("from-folder", blocks("install.md", "With pip")[0][2])
        self.shell(f"{environment}/bin/pip install --quiet pandas pandas-stubs mypy")
        self.shell(f"{environment}/bin/python -B -m unittest discover '{ROOT}/tests/python'")
        manual = "\n".join(text for language, _, text in blocks("python.md") if language == "python")
        (self.folder("elsewhere") / "manual.py").write_text(manual)
        self.shell(f"{environment}/bin/python manual.py")
        self.shell(f"{environment}/bin/mypy --strict manual.py")

    def test_from_a_git_address(self):
        self.install("from-git", blocks("install.md", "With pip")[1][2])
