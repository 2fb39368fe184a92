"""`cmake --install`, the packages, the library and completion, from the build in $TILECAST_BUILD."""

import json
import os
import shutil
import unittest
from pathlib import Path

from support import ROOT, InstallTest, blocks

BUILD = Path(os.environ["TILECAST_BUILD"])


class CMakeTest(InstallTest):
    @classmethod
    def follow(cls, heading, folder):
        printed = ""
        for language, name, text in blocks("install.md", heading):
            if language == "sh":
                printed += cls.shell(text, folder, HOME=str(cls.home))
            else:
                (cls.folder(folder) / name).write_text(text)
        return printed

    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        (cls.folder("checkout") / "build").symlink_to(BUILD)
        # The manifest of a real installation is what removes it, so it must outlive this one.
        manifest = BUILD / "install_manifest.txt"
        if manifest.exists():
            cls.addClassCleanup(manifest.write_bytes, manifest.read_bytes())
        cls.follow("With CMake", "checkout")
        cls.prefix = cls.home / ".local"

    def check_tree(self, prefix):
        record = self.check_program(prefix / "bin/tilecast")
        for link in (path for path in prefix.rglob("*") if path.is_symlink()):
            self.assertTrue(link.resolve(strict=True).is_relative_to(prefix), link)
        private = (prefix / "bin/tilecast").resolve().parent
        self.check_torch_runner(private)
        self.assertEqual((private / "tilecast-runner").exists(), (BUILD / "tilecast-runner").exists())
        if (private / "tilecast-runner").exists():
            self.assertIn(
                "error", json.loads(self.shell(f"""echo '{{"request": "device"}}' | {private}/tilecast-runner"""))
            )
        spec = prefix / "share/tilecast/hwspecs/h100.json"
        [from_file] = json.loads(
            self.shell(f"{prefix}/bin/tilecast predict --kernel flash_attn --hw {spec} --format json")
        )
        self.assertEqual(from_file["time_us"], record["time_us"])

    def test_the_installed_tree_works_and_has_only_the_public_headers(self):
        self.check_tree(self.prefix)
        headers = {path.name for path in self.prefix.rglob("*.hpp")}
        self.assertEqual(headers, {"tilecast.hpp", "plan.hpp", "builder.hpp"})

    def test_the_packages_work_wherever_they_are_unpacked(self):
        self.follow("Packages", "checkout")
        self.shell("tar -xf ../checkout/packages/tilecast-*.tar.gz --strip-components 1", "tarball")
        self.check_tree(self.home / "tarball")
        if not shutil.which("dpkg-shlibdeps"):
            self.skipTest("a .deb needs dpkg-dev")
        [deb] = (self.home / "checkout/packages").glob("*.deb")
        depends = self.shell(f"dpkg-deb --extract {deb} . && dpkg-deb --field {deb} Depends", "deb")
        self.check_tree(self.home / "deb/usr")
        self.assertIn("libc6", depends)
        self.assertIn("libicu", depends)
        self.assertNotRegex(depends, "cuda|cublas|nvrtc|cupti")

    def test_another_project_finds_and_calls_the_library(self):
        printed = self.follow("The C++ library", "project")
        asked = "predict --kernel flash_attn --causal --seq 1k:8k:x2 --format json"
        for record in json.loads(self.shell(f"{self.prefix}/bin/tilecast {asked}")):
            self.assertIn(f"{record['seq_q']} tokens: {record['time_us']:g} us", printed)
        shutil.copy(ROOT / "tests/install/library_test.cpp", self.home / "project/sweep.cpp")
        self.shell("cmake --build out && out/sweep", "project")

        pages = {language: text for language, _, text in blocks("plans.md") if language in ("cpp", "json")}
        (self.home / "project/sweep.cpp").write_text(pages["cpp"])
        (self.home / "project/gemm.json").write_text(pages["json"])
        [record] = json.loads(
            self.shell(f"{self.prefix}/bin/tilecast predict --plan gemm.json --format json", "project")
        )
        self.assertIn(
            f"{record['plan_id']}: {record['time_us']:g} us", self.shell("cmake --build out && out/sweep", "project")
        )

    def check_completion(self, complete):
        (self.folder("elsewhere") / "shapes.csv").touch()
        for line, wanted, unwanted in [
            ("", "network", "--hw"),
            ("predict --kv-h", "--kv-heads", "--phase"),
            ("predict --kernel ", "flash_attn", "--hw"),
            ("predict --m 16 --hw h", "h200", "shapes.csv"),
            ("predict --cases sh", "shapes.csv", "--hw"),
            ("predict --causal ", "off", "shapes.csv"),
            ("predict --causal --se", "--seq-kv", "off"),
            ("predict --layout ", "tn", "--hw"),
            ("predict --op s", "silu", "gelu"),
            ("predict --set sm.", "sm.count=", "l2.size_bytes="),
            ("predict --format ", "csv", "triton"),
            ("explore --format ", "triton", "shapes.csv"),
            ("network --preset ", "llama3-8b", "gemm"),
            ("hw ", "show", "h100"),
            ("hw show ", "a100", "list"),
            ("help ", "explore", "h100"),
        ]:
            with self.subTest(line):
                offered = complete(f"tilecast {line}")
                self.assertIn(wanted, offered)
                self.assertNotIn(unwanted, offered)

    def test_bash_completes(self):
        def complete(line):
            words = " ".join(f"'{word}'" for word in line.split(" "))
            return self.shell(
                f"set +e; source {self.prefix}/share/bash-completion/completions/tilecast; COMP_WORDS=({words}); "
                f'COMP_CWORD={line.count(" ")}; _tilecast; echo "${{COMPREPLY[@]}}"'
            ).split()

        self.check_completion(complete)
        self.assertEqual(complete("tilecast predict --hw a100,h2"), ["a100,h200"])
        self.assertEqual(complete("tilecast predict --engine = s"), ["sim"])

    @unittest.skipUnless(shutil.which("fish"), "needs fish")
    def test_fish_completes(self):
        script = self.prefix / "share/fish/vendor_completions.d/tilecast.fish"
        self.check_completion(
            lambda line: self.shell(
                f"""fish --no-config -c 'source {script}; complete -C "{line}"' | cut -f 1""", HOME=str(self.home)
            ).split()
        )

    @unittest.skipUnless(shutil.which("zsh"), "needs zsh")
    def test_zsh_completes(self):
        driver = f"zsh -f {ROOT}/tests/install/complete.zsh {self.prefix}/share/zsh/site-functions"
        self.check_completion(lambda line: self.shell(f"timeout 60 {driver} '{line}'", HOME=str(self.home)).split())
