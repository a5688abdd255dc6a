import com.sun.net.httpserver.HttpServer;
import java.net.InetSocketAddress;
import java.util.List;
import java.util.Vector;
import java.util.concurrent.Executors;
import java.util.regex.MatchResult;
import java.util.regex.Pattern;
import java.util.stream.IntStream;

// Shop PORT
public class Shop {
    static final Pattern WORD = Pattern.compile("\\w+");
    static final List<int[]> CACHE = new Vector<>();

    static List<List<String>> load_items() {
        return IntStream.range(0, 200)
            .mapToObj(id -> WORD.matcher("item number " + id).results().map(MatchResult::group).toList())
            .toList();
    }

    public static void main(String[] arguments) throws Exception {
        System.setProperty("sun.net.httpserver.nodelay", "true");
        HttpServer server = HttpServer.create(new InetSocketAddress("127.0.0.1", Integer.parseInt(arguments[0])), 0);
        server.createContext("/", exchange -> {
            byte[] body = load_items().toString().getBytes();
            exchange.sendResponseHeaders(200, body.length);
            exchange.getResponseBody().write(body);
            exchange.close();
        });
        server.createContext("/slow", exchange -> {
            while (CACHE.size() < 500_000) CACHE.add(new int[1]);
            System.gc();
            exchange.sendResponseHeaders(200, 1);
            exchange.getResponseBody().write(0);
            exchange.close();
        });
        server.setExecutor(Executors.newFixedThreadPool(4));
        server.start();
    }
}
