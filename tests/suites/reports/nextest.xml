<?xml version="1.0" encoding="UTF-8"?>
<testsuites name="nextest-run" tests="3" failures="1" errors="0" uuid="ed308130-03ce-4cc1-a5d9-743ee5ab69f3" timestamp="2026-12-29T08:02:03.475+00:00" time="0.527">
    <testsuite name="shop" tests="1" disabled="0" errors="0" failures="0">
        <testcase name="tests::adds" classname="shop" timestamp="2026-12-29T08:02:03.482+00:00" time="0.068">
        </testcase>
    </testsuite>
    <testsuite name="shop::cli" tests="2" disabled="0" errors="0" failures="1">
        <testcase name="works" classname="shop::cli" timestamp="2026-12-29T08:02:03.550+00:00" time="0.059">
        </testcase>
        <testcase name="fails" classname="shop::cli" timestamp="2026-12-29T08:02:03.482+00:00" time="0.517">
            <failure message="thread &apos;fails&apos; (2745) panicked at tests/cli.rs:2:20" type="test failure with exit code 101">thread &apos;fails&apos; (2745) panicked at tests/cli.rs:2:20:
assertion `left == right` failed
  left: 1
 right: 2
</failure>
        </testcase>
    </testsuite>
</testsuites>
