<?xml version="1.0" encoding="UTF-8"?>
<testsuite xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance" version="3.0" name="com.x.CartTest$Empty" time="0.025" tests="6" errors="0" skipped="1" failures="1">
  <testcase name="adds" classname="com.x.CartTest" time="0.002"/>
  <testcase name="fails" classname="com.x.CartTest" time="0.049">
    <failure message="expected: &lt;1&gt; but was: &lt;2&gt;" type="org.opentest4j.AssertionFailedError"><![CDATA[org.opentest4j.AssertionFailedError: expected: <1> but was: <2>
]]></failure>
  </testcase>
  <testcase name="later" classname="com.x.CartTest" time="0.0">
    <skipped message="void com.x.CartTest.later() is @Disabled"/>
  </testcase>
  <testcase name="doubles(int)[1]" classname="com.x.CartTest" time="0.11"/>
  <testcase name="doubles(int)[2]" classname="com.x.CartTest" time="0.005"/>
  <testcase name="isFree" classname="com.x.CartTest$Empty" time="0.001"/>
</testsuite>