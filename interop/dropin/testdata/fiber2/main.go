// A Fiber v2 app that asks itself which package serves it.
package main

import (
	"log"
	"net"
	"reflect"

	"github.com/gofiber/fiber/v2"
)

func main() {
	ask(func(ln net.Listener) {
		app := fiber.New(fiber.Config{DisableStartupMessage: true})
		app.Get("/", func(c *fiber.Ctx) error { return c.SendString(reflect.TypeOf(c.Context()).Elem().PkgPath()) })
		log.Fatal(app.Listener(ln))
	})
}
