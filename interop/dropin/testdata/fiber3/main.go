// A Fiber v3 app that asks itself which package serves it.
package main

import (
	"log"
	"net"
	"reflect"

	"github.com/gofiber/fiber/v3"
)

func main() {
	ask(func(ln net.Listener) {
		app := fiber.New()
		app.Get("/", func(c fiber.Ctx) error { return c.SendString(reflect.TypeOf(c.RequestCtx()).Elem().PkgPath()) })
		log.Fatal(app.Listener(ln, fiber.ListenConfig{DisableStartupMessage: true}))
	})
}
