<?xml version="1.0" encoding="utf-8"?>
<testsuites>
	<testcase name="adds &amp;quot;two&amp;quot; numbers &amp; &lt;more>" time="0.001346" classname="test"/>
	<testcase name="fails" time="0.001242" classname="test" failure="1 == 2">
		<failure type="testCodeFailure" message="1 == 2">
[Error [ERR_TEST_FAILURE]: 1 == 2] {
  code: 'ERR_TEST_FAILURE',
  failureType: 'testCodeFailure',
  cause: AssertionError [ERR_ASSERTION]: 1 == 2
    generatedMessage: true,
    code: 'ERR_ASSERTION',
    actual: 1,
    expected: 2,
    operator: '=='
  }
}
		</failure>
	</testcase>
	<testcase name="is skipped" time="0.000137" classname="test">
		<skipped type="skipped" message="later"/>
	</testcase>
	<testcase name="is to do" time="0.000239" classname="test" failure="1 == 2">
		<skipped type="todo" message="true"/>
		<failure type="testCodeFailure" message="1 == 2">
[Error [ERR_TEST_FAILURE]: 1 == 2] {
  code: 'ERR_TEST_FAILURE',
  failureType: 'testCodeFailure',
  cause: AssertionError [ERR_ASSERTION]: 1 == 2
    generatedMessage: true,
    code: 'ERR_ASSERTION',
    actual: 1,
    expected: 2,
    operator: '=='
  }
}
		</failure>
	</testcase>
	<testsuite name="cart" time="0.001000" disabled="0" errors="0" tests="2" failures="0" skipped="0" hostname="vm">
		<testcase name="starts empty" time="0.000256" classname="test"/>
		<testsuite name="total" time="0.000329" disabled="0" errors="0" tests="1" failures="0" skipped="0" hostname="vm">
			<testcase name="works" time="0.000158" classname="test"/>
		</testsuite>
	</testsuite>
	<testcase name="tax" time="0.000113" classname="test">
		<skipped type="skipped" message="true"/>
	</testcase>
	<testsuite name="parent" time="0.002078" disabled="0" errors="0" tests="1" failures="0" skipped="0" hostname="vm">
		<testcase name="child" time="0.001683" classname="test"/>
	</testsuite>
	<testcase name="works" time="0.000205" classname="test"/>
	<testcase name="works" time="0.001426" classname="test"/>
	<testcase name="/checkout/test/broken.test.js" time="0.105975" classname="test" failure="test failed">
		<failure type="testCodeFailure" message="test failed">
[Error: test failed] { code: 'ERR_TEST_FAILURE', failureType: 'testCodeFailure', cause: 'test failed', exitCode: 1, signal: null }
		</failure>
	</testcase>
	<testcase name="/checkout/test/exits.test.js" time="0.092408" classname="test"/>
	<!-- tests 12 -->
	<!-- suites 3 -->
	<!-- pass 8 -->
	<!-- fail 2 -->
	<!-- cancelled 0 -->
	<!-- skipped 1 -->
	<!-- todo 1 -->
	<!-- duration_ms 484.908512 -->
</testsuites>
