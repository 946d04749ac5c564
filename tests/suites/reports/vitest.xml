<?xml version="1.0" encoding="UTF-8" ?>
<testsuites name="vitest tests" tests="8" failures="2" errors="0" time="0.012275899">
    <testsuite name="v/a.test.js" timestamp="2026-12-29T07:48:30.425Z" hostname="vm" tests="7" failures="1" errors="0" skipped="2" time="0.012275899">
        <testcase classname="v/a.test.js" name="adds" time="0.001057058">
        </testcase>
        <testcase classname="v/a.test.js" name="fails" time="0.009551261">
            <failure message="expected 1 to be 2 // Object.is equality" type="AssertionError">
AssertionError: expected 1 to be 2 // Object.is equality

- Expected
+ Received

- 2
+ 1

 ❯ v/a.test.js:3:29
            </failure>
        </testcase>
        <testcase classname="v/a.test.js" name="is skipped" time="0">
            <skipped/>
        </testcase>
        <testcase classname="v/a.test.js" name="is to do" time="0">
            <skipped/>
        </testcase>
        <testcase classname="v/a.test.js" name="cart &gt; total &gt; works" time="0.000136515">
        </testcase>
        <testcase classname="v/a.test.js" name="doubles 1" time="0.000114584">
        </testcase>
        <testcase classname="v/a.test.js" name="doubles 2" time="0.00007985">
        </testcase>
    </testsuite>
    <testsuite name="v/broken.test.js" timestamp="2026-12-29T07:48:30.433Z" hostname="vm" tests="1" failures="1" errors="0" skipped="0" time="0">
        <testcase classname="v/broken.test.js" name="v/broken.test.js" time="0">
            <failure message="Cannot find module &apos;./nope&apos;
Require stack:
- /checkout/v/broken.test.js" type="Error">
Error: Cannot find module &apos;./nope&apos;
Require stack:
- /checkout/v/broken.test.js
 ❯ v/broken.test.js:1:1

⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯
Serialized Error: { code: &apos;MODULE_NOT_FOUND&apos;, requireStack: [ &apos;/checkout/v/broken.test.js&apos; ] }
            </failure>
        </testcase>
    </testsuite>
</testsuites>
