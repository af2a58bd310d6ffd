package interop

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/reflection"
	reflectionpb "google.golang.org/grpc/reflection/grpc_reflection_v1"
	"google.golang.org/grpc/status"

	"github.com/tinehttp/tine"
	"github.com/tinehttp/tine/nethttp"
)

func TestGRPC(t *testing.T) {
	testGRPC(t, func(rpc http.Handler) string {
		server := nethttp.NewServer(rpc)
		server.CleartextHTTP2 = true
		return serve(t, server)
	})
}

// net/http speaks HTTP/2 to the client, and the calls cross both adapters.
func TestGRPCThroughBothAdapters(t *testing.T) {
	testGRPC(t, func(rpc http.Handler) string {
		inner := nethttp.Handler(rpc)
		front := httptest.NewUnstartedServer(nethttp.ServerToHTTP(&tine.Server{StreamRequestBody: true, Handler: func(ctx *tine.RequestCtx) {
			ctx.Request.Header.SetProtocol("HTTP/2.0") // gRPC insists
			inner(ctx)
		}}))
		front.Config.Protocols = new(http.Protocols)
		front.Config.Protocols.SetUnencryptedHTTP2(true)
		front.Start()
		t.Cleanup(front.Close)
		return front.Listener.Addr().String()
	})
}

// testGRPC calls a gRPC server that host serves in cleartext at the address it returns.
func testGRPC(t *testing.T, host func(rpc http.Handler) string) {
	rpc := grpc.NewServer()
	checks := health.NewServer()
	healthpb.RegisterHealthServer(rpc, checks)
	reflection.Register(rpc)
	conn := must(grpc.NewClient(host(nethttp.AllowIdleBody(rpc)), grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithNoProxy()))
	defer conn.Close()
	ctx := boundedContext(t)
	client := healthpb.NewHealthClient(conn)

	t.Run("unary", func(t *testing.T) {
		if got, err := client.Check(ctx, &healthpb.HealthCheckRequest{}); got.GetStatus() != healthpb.HealthCheckResponse_SERVING {
			t.Error(got, err)
		}
	})
	t.Run("a status without a message", func(t *testing.T) {
		if _, err := client.Check(ctx, &healthpb.HealthCheckRequest{Service: strings.Repeat("x", 1<<20)}); status.Code(err) != codes.NotFound {
			t.Error(err)
		}
	})
	t.Run("the server streams", func(t *testing.T) {
		watch := must(client.Watch(ctx, &healthpb.HealthCheckRequest{}))
		for _, want := range []healthpb.HealthCheckResponse_ServingStatus{healthpb.HealthCheckResponse_SERVING, healthpb.HealthCheckResponse_NOT_SERVING} {
			if got, err := watch.Recv(); got.GetStatus() != want {
				t.Fatal(got, err)
			}
			checks.Shutdown()
		}
	})
	t.Run("both stream", func(t *testing.T) {
		stream := must(reflectionpb.NewServerReflectionClient(conn).ServerReflectionInfo(ctx))
		for _, host := range []string{"one", "two"} {
			_ = stream.Send(&reflectionpb.ServerReflectionRequest{Host: host, MessageRequest: &reflectionpb.ServerReflectionRequest_ListServices{}})
			if got, err := stream.Recv(); got.GetValidHost() != host {
				t.Fatal(got, err)
			}
		}
		_ = stream.CloseSend()
		if _, err := stream.Recv(); err != io.EOF { //nolint:errorlint // gRPC returns it bare
			t.Error(err)
		}
	})
	t.Run("the server ends first", func(t *testing.T) {
		stream := must(reflectionpb.NewServerReflectionClient(conn).ServerReflectionInfo(ctx))
		_ = stream.Send(&reflectionpb.ServerReflectionRequest{})
		if _, err := stream.Recv(); status.Code(err) != codes.InvalidArgument {
			t.Error(err)
		}
	})
}
