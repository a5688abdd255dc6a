// Split compute|sleep SECONDS: spends 60, 30 and 10% of that time in three methods, which are small
// enough to be inlined.
public class Split {
    static boolean sleeps;
    static volatile long result;

    static long sixty(long value) throws InterruptedException {
        if (sleeps) Thread.sleep(12);
        for (int i = 0; i < 60000 && !sleeps; i++) value = (value * 31 + i) ^ (value >> 7);
        return value;
    }

    static long thirty(long value) throws InterruptedException {
        if (sleeps) Thread.sleep(6);
        for (int i = 0; i < 30000 && !sleeps; i++) value = (value * 31 + i) ^ (value >> 7);
        return value;
    }

    static long ten(long value) throws InterruptedException {
        if (sleeps) Thread.sleep(2);
        for (int i = 0; i < 10000 && !sleeps; i++) value = (value * 31 + i) ^ (value >> 7);
        return value;
    }

    public static void main(String[] arguments) throws InterruptedException {
        sleeps = arguments[0].equals("sleep");
        long end = System.nanoTime() + (long) (1e9 * Double.parseDouble(arguments[1]));
        System.out.println("ready");
        while (System.nanoTime() < end) result = ten(thirty(sixty(result)));
    }
}
