<?xml version="1.0" encoding="UTF-8"?>
<testsuites tests="4" failures="2" errors="0" time="1.499618">
	<testsuite tests="0" failures="0" time="0.000000" name="" timestamp="2026-12-29T07:54:28Z">
	</testsuite>
	<testsuite tests="0" failures="0" time="0.000000" name="example.com/shop/broken" timestamp="2026-12-29T07:54:28Z">
		<testcase classname="" name="TestMain" time="0.000000">
			<failure message="Failed" type="">FAIL&#x9;example.com/shop/broken [build failed]&#xA;</failure>
		</testcase>
	</testsuite>
	<testsuite tests="4" failures="1" time="0.010000" name="example.com/shop/calc" timestamp="2026-12-29T07:54:28Z">
		<testcase classname="example.com/shop/calc" name="TestFails" time="0.000000">
			<failure message="Failed" type="">=== RUN   TestFails&#xA;    calc_test.go:4: not two&#xA;--- FAIL: TestFails (0.00s)&#xA;</failure>
		</testcase>
		<testcase classname="example.com/shop/calc" name="TestLater" time="0.000000">
			<skipped message="=== RUN   TestLater&#xA;    calc_test.go:5: later&#xA;--- SKIP: TestLater (0.00s)&#xA;"></skipped>
		</testcase>
		<testcase classname="example.com/shop/calc" name="TestAdds/zero" time="0.000000"></testcase>
		<testcase classname="example.com/shop/calc" name="TestAdds" time="0.000000"></testcase>
	</testsuite>
</testsuites>