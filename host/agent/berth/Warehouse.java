package berth;

import java.sql.Connection;
import java.sql.PreparedStatement;
import java.sql.SQLException;

/** Fits Hive's records to an application's warehouse. Applications that share a catalogue can each have their own. */
final class Warehouse {
    private static final String MANAGED =
            " FROM TBLS T JOIN DBS D ON T.DB_ID = D.DB_ID JOIN SDS S ON T.SD_ID = S.SD_ID"
                    + " WHERE T.TBL_TYPE = 'MANAGED_TABLE' AND D.NAME = 'default'";

    private Warehouse() {}

    static void enter(Connection connection, String warehouse) throws SQLException {
        // Hive would put every new table into the warehouse of the first application that it ever saw.
        update(connection, "UPDATE DBS SET DB_LOCATION_URI = ? WHERE NAME = 'default'", warehouse);
        for (String table : new String[] {"TBLS", "SDS", "TABLE_PARAMS"}) {
            if (!connection.getMetaData().getTables(null, null, table, null).next()) {
                return;
            }
        }
        // To replace or drop a table must not delete files in another project's folder, and Hive spares external ones.
        update(connection, "DELETE FROM TABLE_PARAMS WHERE PARAM_KEY = 'EXTERNAL' AND TBL_ID IN (SELECT T.TBL_ID" + MANAGED + ")");
        update(
                connection,
                "INSERT INTO TABLE_PARAMS (TBL_ID, PARAM_KEY, PARAM_VALUE) SELECT T.TBL_ID, 'EXTERNAL', 'true'"
                        + MANAGED
                        + " AND S.LOCATION LIKE '%/spark-warehouse/%' AND LOCATE(?, S.LOCATION) = 0",
                warehouse + "/");
    }

    private static void update(Connection connection, String sql, String... values) throws SQLException {
        try (PreparedStatement statement = connection.prepareStatement(sql)) {
            for (int index = 0; index < values.length; index++) {
                statement.setString(index + 1, values[index]);
            }
            statement.executeUpdate();
        }
    }
}
