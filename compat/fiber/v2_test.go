package fiber

import (
	"io"
	"net/http"
	"testing"

	"github.com/gofiber/fiber/v2"
)

func TestV2TestsARequestThatNamesNoHost(t *testing.T) {
	app := fiber.New()
	app.Get("/:name", func(c *fiber.Ctx) error { return c.SendString(c.Params("name")) })
	req, err := http.NewRequest(http.MethodGet, "/ada", nil)
	if err != nil {
		t.Fatal(err)
	}
	resp, err := app.Test(req, -1)
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	if body, _ := io.ReadAll(resp.Body); string(body) != "ada" {
		t.Errorf("got %s %q", resp.Status, body)
	}
}
