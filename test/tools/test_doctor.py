"""flyc doctor."""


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


def test_says_why_an_optional_part_is_missing_and_still_succeeds(flyc):
    (flyc.folder / "file").write_text("not a library")
    broken = {
        "FLYC_HIP_LIBRARY": "./file",
        "FLYC_COMGR": "./file",
        "FLYC_CXX": "./file",
        "FLYC_CACHE_DIR": "file/cache",
    }
    lines = flyc("doctor", env=broken).stdout.splitlines()
    missing = {line[:15].strip(): line for line in lines if line[15:].startswith("missing")}
    assert set(missing) == {"hip", "devices", "comgr", "host compiler", "cache"}
    assert all("file" in line for line in missing.values())
