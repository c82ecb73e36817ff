package berth;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.DataInputStream;
import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.net.SocketTimeoutException;
import java.security.MessageDigest;
import java.security.NoSuchAlgorithmException;

/** Runs in a driver's JVM, and takes its limit on executors from the server: 32 bytes of proof, and an int. */
public final class Agent {
    private static final int TICK_MILLIS = 200;

    /** Without a server to renew it, a limit must not leave the cluster half empty. */
    private static final long LEASE_NANOS = 60_000_000_000L;

    private Agent() {}

    public static void premain(String options) {
        Thread thread = new Thread(Agent::serve, "berth-agent");
        thread.setDaemon(true);
        thread.start();
    }

    private static void serve() {
        int port = Integer.parseInt(System.getenv("BERTH_PORT_AGENT"));
        try (ServerSocket listener = new ServerSocket(port, 8, InetAddress.getByName(System.getenv("BERTH_HOST")))) {
            listener.setSoTimeout(TICK_MILLIS);
            ExecutorLimit executors = new ExecutorLimit();
            int limit = ExecutorLimit.NONE;
            long heardAt = 0;
            while (true) {
                Integer told = hear(listener);
                if (told != null) {
                    limit = told;
                    heardAt = System.nanoTime();
                }
                executors.enforce(System.nanoTime() - heardAt < LEASE_NANOS ? limit : ExecutorLimit.NONE, told != null);
            }
        } catch (IOException | ReflectiveOperationException | NoSuchAlgorithmException error) {
            System.err.println("berth: warning: this application will not share its executors: " + error);
        }
    }

    private static Integer hear(ServerSocket listener) throws IOException, NoSuchAlgorithmException {
        Socket accepted;
        try {
            accepted = listener.accept();
        } catch (SocketTimeoutException silence) {
            return null;
        }
        try (Socket server = accepted) {
            server.setSoTimeout(5 * TICK_MILLIS);
            DataInputStream input = new DataInputStream(server.getInputStream());
            byte[] proof = new byte[32];
            input.readFully(proof);
            int limit = input.readInt();
            String secret = "agent:" + System.getenv().getOrDefault("_SPARK_AUTH_SECRET", "");
            byte[] expected = MessageDigest.getInstance("SHA-256").digest(secret.getBytes(UTF_8));
            return MessageDigest.isEqual(proof, expected) ? limit : null;
        } catch (IOException stranger) {
            return null;
        }
    }
}
