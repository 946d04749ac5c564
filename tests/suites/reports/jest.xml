<?xml version="1.0" encoding="UTF-8"?>
<testsuites name="jest tests" tests="6" failures="1" errors="1" time="0.628">
  <testsuite name="undefined" errors="0" failures="1" skipped="1" timestamp="2026-12-29T07:48:31" time="0.361" tests="6">
    <testcase classname=" adds" name=" adds" time="0.002" file="j/a.test.js">
    </testcase>
    <testcase classname=" fails" name=" fails" time="0.015" file="j/a.test.js">
      <failure>Error: expect(received).toBe(expected) // Object.is equality

Expected: 2
Received: 1
</failure>
    </testcase>
    <testcase classname=" is skipped" name=" is skipped" time="0" file="j/a.test.js">
      <skipped/>
    </testcase>
    <testcase classname=" is to do" name=" is to do" time="0" file="j/a.test.js">
    </testcase>
    <testcase classname="cart total works" name="cart total works" time="0" file="j/a.test.js">
    </testcase>
    <testcase classname=" doubles 1" name=" doubles 1" time="0.001" file="j/a.test.js">
    </testcase>
    <testcase classname=" doubles 2" name=" doubles 2" time="0" file="j/a.test.js">
    </testcase>
  </testsuite>
  <testsuite name="j/broken.test.js" errors="1" failures="0" skipped="0" timestamp="1970-01-01T00:00:00" time="0" tests="0">
    <testcase classname="Test suite failed to run" name="j/broken.test.js" time="0" file="j/broken.test.js">
      <error>  ● Test suite failed to run

    Cannot find module &apos;./nope&apos; from &apos;j/broken.test.js&apos;

    &gt; 1 | require(&apos;./nope&apos;)
        | ^
      2 |

</error>
    </testcase>
    <testcase classname="Test suite failed to run" name="j/broken.test.js" time="0" file="j/broken.test.js">
      <failure>{&quot;code&quot;:&quot;MODULE_NOT_FOUND&quot;,&quot;hint&quot;:&quot;&quot;,&quot;requireStack&quot;:[&quot;/checkout/j/broken.test.js&quot;],&quot;siblingWithSimilarExtensionFound&quot;:false,&quot;moduleName&quot;:&quot;./nope&quot;,&quot;_originalMessage&quot;:&quot;Cannot find module &apos;./nope&apos; from &apos;j/broken.test.js&apos;&quot;}</failure>
    </testcase>
  </testsuite>
</testsuites>