import java.util.ArrayList;
import java.util.List;

class Sample {
    private final int limit;

    Sample(int limit) {
        this.limit = limit;
    }

    @SuppressWarnings("unused")
    List<String> above(int[] xs, boolean all) {
        if (xs.length == 0) throw new IllegalArgumentException("no values");
        System.err.println("above");
        List<String> out = new ArrayList<>();
        for (int i = 0; i < xs.length; i++) {
            if (all || xs[i] > limit) {
                out.add("n" + xs[i]);
            }
        }
        return out;
    }

    long scaled(int a) {
        return a * 2L;
    }
}
