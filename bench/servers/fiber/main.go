// Fiber is an app with a route parameter and JSON, on Fiber's default settings.
package main

import (
	"flag"
	"log"

	"github.com/gofiber/fiber/v3"
)

type user struct {
	ID   string `json:"id"`
	Name string `json:"name"`
}

func main() {
	addr := flag.String("addr", "127.0.0.1:8080", "`address` to listen on")
	cert := flag.String("cert", "", "serve TLS with the certificate in this `file`")
	key := flag.String("key", "", "the `file` with the certificate's key")
	flag.Parse()
	app := fiber.New()
	app.Get("/users/:id", func(c fiber.Ctx) error { return c.JSON(user{ID: c.Params("id"), Name: "Ada"}) })
	log.Fatal(app.Listen(*addr, fiber.ListenConfig{DisableStartupMessage: true, CertFile: *cert, CertKeyFile: *key}))
}
