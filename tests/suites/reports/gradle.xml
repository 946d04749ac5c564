<?xml version="1.0" encoding="UTF-8"?>
<testsuite name="com.x.CartTest" tests="5" skipped="1" failures="1" errors="0" timestamp="2026-12-29T08:00:03.003Z" hostname="vm" time="0.557">
  <properties/>
  <testcase name="adds()" classname="com.x.CartTest" time="0.098"/>
  <testcase name="fails()" classname="com.x.CartTest" time="0.086">
    <failure message="org.opentest4j.AssertionFailedError: expected: &lt;1&gt; but was: &lt;2&gt;" type="org.opentest4j.AssertionFailedError">org.opentest4j.AssertionFailedError: expected: &lt;1&gt; but was: &lt;2&gt;
</failure>
  </testcase>
  <testcase name="later()" classname="com.x.CartTest" time="0.004">
    <skipped/>
  </testcase>
  <testcase name="[1] 1" classname="com.x.CartTest" time="0.105"/>
  <testcase name="[2] 2" classname="com.x.CartTest" time="0.012"/>
</testsuite>
