// Eight threads share a lock. Fifty wait for jobs, and get one each 5 ms.
// usage: HotLock monitor|unfair|fair|none spin|sleep GAP_MICROSECONDS
import java.util.concurrent.Executors;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.locks.ReentrantLock;

public class HotLock {
    static void spin(long ns) {
        for (long end = System.nanoTime() + ns; System.nanoTime() < end;) Thread.onSpinWait();
    }

    static void pause(long ms) {
        try {
            Thread.sleep(ms);
        } catch (InterruptedException e) {
            throw new IllegalStateException(e);
        }
    }

    public static void main(String[] args) {
        var pool = (ThreadPoolExecutor) Executors.newFixedThreadPool(50, job -> new Thread(job, "idle"));
        pool.prestartAllCoreThreads();
        var lock = new ReentrantLock(args[0].equals("fair"));
        Runnable hold = args[1].equals("sleep") ? () -> pause(1) : () -> spin(200_000);
        long gap = 1000 * Long.parseLong(args[2]);
        Runnable contend = () -> {
            for (;; spin(gap)) {
                if (args[0].equals("monitor")) {
                    synchronized (lock) {
                        hold.run();
                    }
                } else {
                    lock.lock();
                    hold.run();
                    lock.unlock();
                }
            }
        };
        for (int i = 0; i < (args[0].equals("none") ? 0 : 8); i++) new Thread(contend, "hot").start();
        System.out.println("ready");
        for (;; pause(5)) pool.execute(() -> {});
    }
}
