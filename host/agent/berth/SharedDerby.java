package berth;

import static berth.Spark.call;
import static java.nio.file.StandardOpenOption.CREATE;
import static java.nio.file.StandardOpenOption.WRITE;

import java.io.IOException;
import java.lang.reflect.InvocationHandler;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Proxy;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.Paths;
import java.sql.Connection;
import java.sql.Driver;
import java.sql.DriverManager;
import java.sql.DriverPropertyInfo;
import java.sql.SQLException;
import java.sql.SQLFeatureNotSupportedException;
import java.util.Properties;
import java.util.Timer;
import java.util.TimerTask;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.logging.Logger;

/**
 * A JDBC driver with which the applications of one machine take turns at one Derby database. Derby itself lets only one
 * JVM open it, so each shuts it down whenever it has no connection.
 */
public final class SharedDerby implements Driver {
    /** Hive recognises Derby by the start of this. */
    private static final String PREFIX = "jdbc:derby-shared:";

    /** One statement of SQL makes many connections in a row, and to open the database takes longer than this. */
    private static final long LINGER_MILLIS = 500;

    /** After this, a turn ends at the first chance if another application waits. */
    private static final long TURN_NANOS = 3_000_000_000L;

    private static final Timer TIMER = new Timer("berth-metastore", true);

    private static FileChannel turn;
    private static long turnBegan;
    private static int connections;
    private static TimerTask release;

    static {
        try {
            DriverManager.registerDriver(new SharedDerby());
        } catch (SQLException error) {
            throw new ExceptionInInitializerError(error);
        }
    }

    @Override
    public Connection connect(String url, Properties info) throws SQLException {
        try {
            return acceptsURL(url) ? open(Paths.get(url.substring(PREFIX.length()))) : null;
        } catch (IOException | ReflectiveOperationException error) {
            throw new SQLException("cannot open the catalogue " + url + ": " + error, error);
        }
    }

    private static synchronized Connection open(Path database) throws IOException, SQLException, ReflectiveOperationException {
        if (release != null) {
            release.cancel();
        }
        try {
            if (turn != null && connections == 0 && System.nanoTime() - turnBegan > TURN_NANOS && isAwaited(database)) {
                endTurn(database);
            }
            if (turn == null) {
                takeTurn(database);
            }
            Connection counted = counted(DriverManager.getConnection("jdbc:derby:" + database), database);
            connections++;
            return counted;
        } finally {
            releaseSoon(database);
        }
    }

    private static boolean isAwaited(Path database) throws IOException {
        try (FileChannel queue = FileChannel.open(database.resolveSibling("queue"), CREATE, WRITE)) {
            return queue.tryLock() == null;
        }
    }

    private static void takeTurn(Path database) throws IOException, SQLException, ReflectiveOperationException {
        Path folder = Files.createDirectories(database.getParent());
        System.getProperties().putIfAbsent("derby.stream.error.file", folder.resolve("derby.log").toString());
        // Whoever is next holds the queue, so the one whose turn has just ended cannot take the next too.
        try (FileChannel queue = FileChannel.open(folder.resolve("queue"), CREATE, WRITE)) {
            queue.lock();
            // An interrupt closes the channel, and then it is no turn.
            turn = FileChannel.open(folder.resolve("lock"), CREATE, WRITE).lock().channel();
        }
        if (!Files.exists(database)) {
            // Derby can neither open nor create one that a killed driver has left half made.
            Path draft = Files.createTempDirectory(folder, "draft").resolve("database");
            DriverManager.getConnection("jdbc:derby:" + draft + ";create=true").close();
            shutDown(draft);
            Files.move(draft, database);
            Files.delete(draft.getParent());
        }
        Object context = Spark.context();
        try (Connection connection = DriverManager.getConnection("jdbc:derby:" + database)) {
            if (context != null && connection.getMetaData().getTables(null, null, "DBS", null).next()) {
                Warehouse.enter(connection, (String) call(call(context, "getConf"), "get", "spark.sql.warehouse.dir"));
            }
        }
        turnBegan = System.nanoTime();
    }

    private static Connection counted(Connection connection, Path database) {
        AtomicBoolean isClosed = new AtomicBoolean();
        InvocationHandler handler = (proxy, method, arguments) -> {
            Object result;
            try {
                result = method.invoke(connection, arguments);
            } catch (InvocationTargetException error) {
                throw error.getCause();
            }
            if (method.getName().equals("close") && !isClosed.getAndSet(true)) {
                synchronized (SharedDerby.class) {
                    connections--;
                    releaseSoon(database);
                }
            }
            return result;
        };
        return (Connection) Proxy.newProxyInstance(SharedDerby.class.getClassLoader(), new Class<?>[] {Connection.class}, handler);
    }

    private static void releaseSoon(Path database) {
        if (connections > 0) {
            return;
        }
        release = new TimerTask() {
            @Override
            public void run() {
                synchronized (SharedDerby.class) {
                    if (release == this && connections == 0 && turn != null) {
                        endTurn(database);
                    }
                }
            }
        };
        TIMER.schedule(release, LINGER_MILLIS);
    }

    private static void endTurn(Path database) {
        shutDown(database);
        try {
            turn.close();
        } catch (IOException error) {
            System.err.println("berth: warning: cannot hand the catalogue on: " + error);
        }
        turn = null;
    }

    private static void shutDown(Path database) {
        try {
            DriverManager.getConnection("jdbc:derby:" + database + ";shutdown=true").close();
        } catch (SQLException done) {
            // That is how Derby reports success, and also that the database was not open.
        }
    }

    @Override
    public boolean acceptsURL(String url) {
        return url.startsWith(PREFIX);
    }

    @Override
    public DriverPropertyInfo[] getPropertyInfo(String url, Properties info) {
        return new DriverPropertyInfo[0];
    }

    @Override
    public int getMajorVersion() {
        return 1;
    }

    @Override
    public int getMinorVersion() {
        return 0;
    }

    @Override
    public boolean jdbcCompliant() {
        return false;
    }

    @Override
    public Logger getParentLogger() throws SQLFeatureNotSupportedException {
        throw new SQLFeatureNotSupportedException();
    }
}
