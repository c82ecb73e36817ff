//! `berth tokens`.

use anyhow::Result;
use reqwest::Method;
use serde_json::Value;

use super::client::Client;
use super::global::{Format, Global};
use super::{discover, print};
use crate::manager::access::Role;
use crate::model::names::TOKEN_VARIABLE;
use crate::model::views::Page;
use crate::server::tokens::{NewToken, Token, TokenSpec};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Make a token, and print it this once
    #[command(after_help = "Examples:
  berth tokens create alice --tenant analytics
  berth tokens create dashboard --role read-only
  berth tokens create ops --role admin")]
    Create {
        /// Who or what it is for; events go by this name
        name: String,
        /// The tenant that it is tied to
        #[arg(long, required_unless_present = "role", value_name = "NAME")]
        tenant: Option<String>,
        /// What it may do [default: tenant]
        #[arg(long, value_enum)]
        role: Option<Role>,
    },
    /// End a token at once, with its waits and tunnels; its clusters stay
    Revoke {
        /// The token's name
        name: String,
    },
}

pub async fn run(command: Option<Command>, global: &Global) -> Result<()> {
    let client = discover::connect(global).await?;
    match command {
        Some(Command::Create { name, tenant, role }) => create(&client, TokenSpec { name, role, tenant }, global).await,
        None => list(&client, global).await,
        Some(Command::Revoke { name }) => {
            let answer: Value = client.call(Method::DELETE, &["tokens", &name], |request| request).await?;
            match global.output {
                Format::Json => print::json(&answer),
                Format::Text => print::line(&format!(
                    "Token {name} is revoked. A Spark secret that it has read is valid until that cluster is taken down."
                )),
            }
        }
    }
}

async fn create(client: &Client, spec: TokenSpec, global: &Global) -> Result<()> {
    let new: NewToken = client.call(Method::POST, &["tokens"], |request| request.json(&spec)).await?;
    if global.output == Format::Json {
        return print::json(&new);
    }
    print::line(&new.token)?;
    print::note(&format!(
        "That is the {} token {}. It cannot be shown again. To use it, set {TOKEN_VARIABLE} to it, and BERTH_SERVER to the server's URL.",
        new.about.role.name(),
        new.about.name,
    ));
    Ok(())
}

async fn list(client: &Client, global: &Global) -> Result<()> {
    let page = Page::<Token> { items: client.list("tokens", &[]).await?, next: None, total: None };
    if global.output == Format::Json {
        return print::json(&page);
    }
    if page.items.is_empty() {
        return print::line("No tokens but the server's own, `admin`. Make one with `berth tokens create`.");
    }
    let rows = page.items.into_iter().map(|Token { name, role, tenant, created_at, created_by }| {
        [name, role.name().to_owned(), tenant.unwrap_or_else(|| "(all)".to_owned()), created_at, created_by]
    });
    print::table(["TOKEN", "ROLE", "TENANT", "CREATED", "BY"], rows)
}
