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
	flag.Parse()
	app := fiber.New()
	app.Get("/users/:id", func(c fiber.Ctx) error { return c.JSON(user{ID: c.Params("id"), Name: "Ada"}) })
	log.Fatal(app.Listen(*addr, fiber.ListenConfig{DisableStartupMessage: true}))
}
