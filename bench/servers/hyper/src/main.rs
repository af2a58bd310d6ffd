//! Answers the routes / and /app of package site with hyper, in one thread.

mod routes;

use std::net::SocketAddr;
use std::{env, io};

use hyper::server::conn::{http1, http2};
use hyper::service::service_fn;
use hyper_util::rt::{TokioExecutor, TokioIo};
use tokio::net::{TcpListener, TcpSocket};

fn main() -> io::Result<()> {
    let args: Vec<String> = env::args().skip(1).collect();
    let (addr, use_http2) = match args.as_slice() {
        [addr] => (addr, false),
        [addr, flag] if flag == "-http2" => (addr, true),
        _ => return Err(io::Error::other("usage: hyper-server IP:PORT [-http2]")),
    };
    let addr = addr.parse().map_err(io::Error::other)?;
    tokio::runtime::Builder::new_current_thread()
        .enable_io()
        .build()?
        .block_on(serve(addr, use_http2))
}

fn listen(addr: SocketAddr) -> io::Result<TcpListener> {
    let socket = TcpSocket::new_v4()?;
    socket.set_reuseaddr(true)?;
    socket.set_nodelay(true)?; // connections inherit it
    socket.bind(addr)?;
    socket.listen(4096)
}

/// Serves until accepting fails. A connection's own error is for its client to report.
async fn serve(addr: SocketAddr, use_http2: bool) -> io::Result<()> {
    let listener = listen(addr)?;
    let http2 = http2::Builder::new(TokioExecutor::new());
    let mut http1 = http1::Builder::new();
    http1.pipeline_flush(true); // pipelined requests get their answers in one write
    loop {
        let conn = match listener.accept().await {
            Ok((conn, _)) => TokioIo::new(conn),
            Err(err) if err.kind() == io::ErrorKind::ConnectionAborted => continue,
            Err(err) => return Err(err),
        };
        let service = service_fn(routes::route);
        if use_http2 {
            tokio::spawn(http2.serve_connection(conn, service));
        } else {
            tokio::spawn(http1.serve_connection(conn, service));
        }
    }
}
