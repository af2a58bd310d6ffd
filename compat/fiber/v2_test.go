package fiber

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/gofiber/fiber/v2"
	"github.com/gofiber/fiber/v2/middleware/encryptcookie"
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

const jsonCookie = `{"path":"C:\\tmp"}`

func TestV2SeesACookieWithJSON(t *testing.T) {
	app := fiber.New()
	app.Get("/", func(c *fiber.Ctx) error { return c.SendString(c.Cookies("prefs")) })
	req := httptest.NewRequest(fiber.MethodGet, "/", nil)
	req.Header.Set(fiber.HeaderCookie, "a=1; prefs="+jsonCookie+"; b=2")
	resp, err := app.Test(req, -1)
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	if body, _ := io.ReadAll(resp.Body); string(body) != jsonCookie {
		t.Errorf("got %q", body)
	}
}

func TestV2EncryptsACookieWithJSON(t *testing.T) {
	key := encryptcookie.GenerateKey()
	app := fiber.New()
	app.Use(encryptcookie.New(encryptcookie.Config{Key: key}))
	app.Get("/", func(c *fiber.Ctx) error {
		c.Cookie(&fiber.Cookie{Name: "prefs", Value: jsonCookie})
		return nil
	})
	resp, err := app.Test(httptest.NewRequest(fiber.MethodGet, "/", nil), -1)
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	line := resp.Header.Get(fiber.HeaderSetCookie)
	value, _, _ := strings.Cut(strings.TrimPrefix(line, "prefs="), ";")
	if plain, err := encryptcookie.DecryptCookie(value, key); plain != jsonCookie {
		t.Errorf("%s holds %q, %v", line, plain, err)
	}
}
