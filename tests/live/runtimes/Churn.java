import java.io.File;
import java.nio.charset.StandardCharsets;
import java.util.function.Consumer;

// Churn SECONDS: makes one class after another, and unloads each. Methods called even_N only look a
// file up, and those called odd_N only yield.
public class Churn extends ClassLoader {
    public static class Template implements Consumer<Boolean> {
        static void name_000000(boolean isOdd) {
            if (isOdd) Thread.yield();
            else new File("/").length();
        }

        public void accept(Boolean isOdd) {
            for (long end = System.nanoTime() + 60_000_000; System.nanoTime() < end;) name_000000(isOdd);
        }
    }

    @SuppressWarnings("unchecked")
    public static void main(String[] arguments) throws Exception {
        byte[] stored = Churn.class.getResourceAsStream("Churn$Template.class").readAllBytes();
        String template = new String(stored, StandardCharsets.ISO_8859_1);
        long end = System.nanoTime() + (long) (1e9 * Double.parseDouble(arguments[0]));
        System.out.println("ready");
        for (int number = 0; System.nanoTime() < end; number++) {
            String name = String.format("%s_%06d", number % 2 == 1 ? "odd_" : "even", number);
            byte[] bytes = template.replace("name_000000", name).getBytes(StandardCharsets.ISO_8859_1);
            Class<?> made = new Churn().defineClass(null, bytes, 0, bytes.length);
            ((Consumer<Boolean>) made.getConstructor().newInstance()).accept(number % 2 == 1);
            System.gc();
        }
    }
}
