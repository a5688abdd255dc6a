// An HTTP service with an idle pool. When it is sick, each request waits for its store under one lock.
// usage: Service sick|cured PORT
import com.sun.net.httpserver.HttpServer;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.util.concurrent.Executors;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.locks.LockSupport;

public class Service {
    public static void main(String[] args) throws Exception {
        System.setProperty("sun.net.httpserver.nodelay", "true");
        ((ThreadPoolExecutor) Executors.newFixedThreadPool(50)).prestartAllCoreThreads();
        var address = new InetSocketAddress(InetAddress.getLoopbackAddress(), Integer.parseInt(args[1]));
        var server = HttpServer.create(address, 100);
        var shared = new Object();
        server.setExecutor(Executors.newFixedThreadPool(16));
        server.createContext("/", exchange -> {
            synchronized (args[0].equals("sick") ? shared : exchange) {
                LockSupport.parkNanos(1_000_000);
            }
            exchange.sendResponseHeaders(200, -1);
            exchange.close();
        });
        server.start();
    }
}
