// Batch jobs with one thing wrong, or cured. Each prints how much it did.
// usage: Jobs.java regex|collect|deadlock sick|cured SECONDS
import java.util.HashMap;
import java.util.concurrent.locks.LockSupport;
import java.util.regex.Pattern;

public class Jobs {
    static final HashMap<Integer, String> rows = new HashMap<>();

    static boolean isWarning(Pattern pattern) {
        return pattern.matcher("note " + "at step ".repeat(20)).matches();
    }

    static void transfer(Object first, Object second) {
        synchronized (first) {
            LockSupport.parkNanos(100_000_000);
            synchronized (second) {
                rows.clear();
            }
        }
    }

    static void inBackground(Runnable work) {
        var thread = new Thread(work);
        thread.setDaemon(true);
        thread.start();
    }

    public static void main(String[] args) {
        boolean sick = args[1].equals("sick");
        Object accounts = new Object(), orders = new Object();
        var pattern = Pattern.compile(sick ? "(.*) (.*) (.*) (.*) line" : "(\\S++) (.*) line");
        if (args[0].equals("deadlock")) {
            inBackground(() -> transfer(accounts, orders));
            inBackground(() -> transfer(sick ? orders : accounts, sick ? accounts : orders));
        }
        if (args[0].equals("collect")) {
            for (int key = 0; key < 1_000_000; key++) rows.put(key, "row" + key);
            inBackground(() -> {
                for (; sick; System.gc()) LockSupport.parkNanos(500_000_000);
            });
        }
        long count = 0;
        for (long end = System.nanoTime() + Long.parseLong(args[2]) * 1_000_000_000; System.nanoTime() < end; count++) {
            if (args[0].equals("regex")) isWarning(pattern);
            else LockSupport.parkNanos(2_000_000);
        }
        System.out.println(count);
    }
}
