"""flyc doctor."""

import subprocess


def test_reports_the_installation(flyc):
    report = flyc.json("doctor", env={"FLYC_EMULATE": "gfx942:2"})
    assert [device["arch"] for device in report["devices"]["list"]] == ["gfx942"] * 2
    assert report["emulator"]["targets"] == ["gfx942", "gfx950", "gfx1201", "gfx1250"]
    assert report["llvm"]["version"].startswith("22.")
    assert report["host_compiler"]["ok"]
    assert report["cache"]["path"] == str(flyc.cache)


def test_names_the_hip_library_that_it_found(flyc):
    library = flyc.build / "lib/libflyc_hipemu.so"
    assert flyc.json("doctor", env={"FLYC_HIP_LIBRARY": str(library)})["hip"]["path"] == str(
        library
    )


def test_lists_nvidias_gpus(flyc):
    library = str(flyc.build / "test/runtime/libcuda_mock.so")
    report = flyc.json("doctor", env={"FLYC_CUDA_LIBRARY": library})
    assert report["cuda"] == {"ok": True, "path": library, "version": "12.8"}
    last = {"name": "Mock H100", "arch": "sm_90", "compute_units": 132, "emulated": False}
    assert report["devices"]["list"][-2:] == [last, last]


def test_says_why_an_optional_part_is_missing_and_still_succeeds(flyc):
    (flyc.folder / "file").write_text("not a library")
    broken = {
        "FLYC_HIP_LIBRARY": "./file",
        "FLYC_CUDA_LIBRARY": "./file",
        "FLYC_COMGR": "./file",
        "FLYC_CXX": "./file",
        "FLYC_CACHE_DIR": "file/cache",
    }
    lines = flyc("doctor", env=broken).stdout.splitlines()
    missing = {line[:15].strip(): line for line in lines if line[15:].startswith("missing")}
    assert set(missing) == {"hip", "cuda", "devices", "comgr", "host compiler", "cache"}
    assert all("file" in line for line in missing.values())


def test_parts_from_before_rocm_6_are_too_old(flyc):
    # One library stands for both. The emulator supplies the rest of HIP.
    (flyc.folder / "old.cpp").write_text("""extern "C" {
int hipRuntimeGetVersion(int *version) { *version = 50221153; return 0; }
void amd_comgr_get_version(long *major, long *minor) { *major = 2; *minor = 4; }
}""")
    emulator = flyc.build / "lib/libflyc_hipemu.so"
    link = ["-Wl,--no-as-needed", emulator, f"-Wl,-rpath,{emulator.parent}"]
    compiler = flyc.json("doctor")["host_compiler"]["path"]
    command = [compiler, "-shared", "-fPIC", "old.cpp", "-o", "old.so", *link]
    subprocess.run(command, cwd=flyc.folder, check=True)
    lines = flyc("doctor", env={"FLYC_HIP_LIBRARY": "./old.so", "FLYC_COMGR": "./old.so"}).stdout
    assert "hip            too old  5.2 " in lines
    assert "comgr          too old  2.4 " in lines
