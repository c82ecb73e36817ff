//! The tables.

use std::time::Duration;

use anyhow::{Context, Result};

use super::access::KEY_VARIABLE;
use super::connection::{Connection, within};
use crate::engine::store::newer::NewerFormat;

/// It also covers the tables of the databases in a replica, whose rows the items are.
pub const FORMAT: i32 = 1;

/// For what is not on the way of a commit or a takeover.
pub const PATIENCE: Duration = Duration::from_secs(60);

const PROOF: &str = "proof";

/// - `fleet`: `proof` tells a wrong key. No deletion up to the commit `pruned` is remembered.
/// - `terms`: one for each time that a server has led. `version` is the number of its last commit.
/// - `servers`: how far each has followed.
/// - `items`: a null `value` is a deletion, and `version` is 0 until all parts of a large file are there.
const TABLES: &str = "
    CREATE TABLE berth_fleet (format integer NOT NULL, proof bytea NOT NULL, pruned bigint NOT NULL, has_moved boolean NOT NULL);
    CREATE TABLE berth_terms (
        epoch bigint PRIMARY KEY, holder text NOT NULL, card bytea, version bigint NOT NULL,
        expires_at timestamptz NOT NULL, is_over boolean NOT NULL DEFAULT false) WITH (fillfactor = 50);
    CREATE TABLE berth_servers (holder text PRIMARY KEY, card bytea NOT NULL, version bigint NOT NULL, seen_at timestamptz NOT NULL);
    CREATE TABLE berth_items (key bytea, part bigint, value bytea, version bigint NOT NULL, PRIMARY KEY (key, part));
    ALTER TABLE berth_items ALTER value SET STORAGE EXTERNAL;
    CREATE INDEX ON berth_items (version);
    INSERT INTO berth_terms VALUES (0, random()::text, NULL, 0, '-infinity')";

/// Creates them if they are missing, and refuses a newer format or another key.
pub fn prepare(connection: &mut Connection, may_keep: bool) -> Result<()> {
    let access = connection.access.clone();
    let proof = access.cipher.seal(PROOF, Vec::new())?;
    let fleet = connection.run(async |session| {
        let create = async {
            let change = session.client.transaction().await?;
            // Servers may start together.
            change.batch_execute("SELECT pg_advisory_xact_lock(hashtext('berth'))").await?;
            if change.query_one("SELECT to_regclass('berth_fleet') IS NULL", &[]).await?.try_get(0)? {
                change.batch_execute(TABLES).await?;
                change.execute("INSERT INTO berth_fleet VALUES ($1, $2, 0, false)", &[&FORMAT, &proof]).await?;
            }
            let fleet = change.query_one("SELECT * FROM berth_fleet", &[]).await?;
            if may_keep { change.commit().await } else { change.rollback().await }.map(|()| fleet)
        };
        within(PATIENCE, create).await
    })?;
    check_format(fleet.try_get("format")?)?;
    let opened = access.cipher.open(PROOF, fleet.try_get("proof")?).ok();
    opened.with_context(|| format!("{KEY_VARIABLE} is not the key that it was encrypted with"))?;
    Ok(())
}

pub fn check_format(format: i32) -> Result<()> {
    Ok(NewerFormat::refuse(format as u64, FORMAT as u64)?)
}
