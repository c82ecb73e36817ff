//! Changes to the whole of the database, for when no server runs.

use std::path::Path;

use anyhow::{Result, ensure};

use super::connection::{Connection, Parameters, within};
use super::files::read_in_parts;
use super::item::{Columns, FILE, Item};
use super::member::{Lease, Member};
use super::rows::Tables;
use super::schema::PATIENCE;
use crate::engine::store::database;
use crate::model::file_names::DATABASES;

const BATCH_BYTES: usize = 4 << 20;

/// A term of one commit, which has expired from its start. Replicas from before it must start again.
const PASS: &str = "
    WITH last AS (
        UPDATE berth_terms SET is_over = true WHERE epoch = $1 AND version = $4 AND NOT is_over AND expires_at < clock_timestamp()
        RETURNING version
    ), fleet AS (
        UPDATE berth_fleet SET pruned = version + 1, has_moved = $3 FROM last
    ) INSERT INTO berth_terms SELECT $1 + 1, $2, NULL, version + 1, '-infinity' FROM last RETURNING version";
const PUT: &str = "INSERT INTO berth_items SELECT *, $4 FROM unnest($1::bytea[], $2::bigint[], $3::bytea[])";

/// Puts a data directory's databases, and those of its files, in the place of all that is there. All of it, or none.
pub fn replace_all(member: &mut Member, since: &Lease, folder: &Path, files: &[String]) -> Result<()> {
    let mut connection = Connection::for_transaction(member.connection.access.clone());
    let (access, mut batch) = (connection.access.clone(), Columns::default());
    run(&mut connection, "BEGIN", &[])?;
    let version = pass(&mut connection, since, false)?;
    run(&mut connection, "DELETE FROM berth_items", &[])?;
    let mut send =
        |batch: Columns| run(&mut connection, PUT, &[&batch.keys, &batch.parts, &batch.values, &version]).map(drop);
    let mut take = |item: Item| {
        batch.push(&access.cipher, item)?;
        if batch.bytes >= BATCH_BYTES { send(std::mem::take(&mut batch)) } else { Ok(()) }
    };
    for name in DATABASES.into_iter().filter(|name| folder.join(name).exists()) {
        let source = database::connect(&folder.join(name))?;
        Tables::of(&source, name)?.read_all(&source, &mut take)?;
    }
    files.iter().try_for_each(|name| read_in_parts(&format!("{FILE}{name}"), &folder.join(name), &mut take))?;
    send(batch)?;
    run(&mut connection, "COMMIT", &[]).map(drop)
}

/// No server starts on it afterwards. Its content stays.
pub fn mark_as_moved(member: &mut Member, since: &Lease) -> Result<()> {
    pass(&mut member.connection, since, true).map(drop)
}

fn pass(connection: &mut Connection, since: &Lease, has_moved: bool) -> Result<i64> {
    let holder = connection.access.holder.clone();
    let rows = run(connection, PASS, &[&since.epoch, &holder, &has_moved, &since.version])?;
    ensure!(!rows.is_empty(), "a server has used the database meanwhile; stop it, and run this again");
    Ok(rows[0].try_get(0)?)
}

fn run(connection: &mut Connection, text: &'static str, parameters: Parameters) -> Result<Vec<tokio_postgres::Row>> {
    connection.run(async |session| within(10 * PATIENCE, session.query(text, parameters)).await)
}
