package static_test

import (
	"fmt"
	"log"
	"testing/fstest"

	"github.com/tinehttp/tine"
	"github.com/tinehttp/tine/static"
	"github.com/tinehttp/tine/tinetest"
)

// public stands for an embed.FS. For a directory, set Config.Dir.
var public = fstest.MapFS{
	"index.html": {Data: []byte("<h1>App</h1>")},
	"app.css":    {Data: []byte("h1{color:teal}")},
	".env":       {Data: []byte("KEY=1")},
}

func show(handler tine.RequestHandler, path string) {
	var req tine.Request
	req.SetRequestURI(path)
	resp, err := tinetest.Do(handler, &req)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%s %d %q\n", path, resp.StatusCode(), resp.Body())
}

func Example() {
	site, err := static.New(static.Config{FS: public, Prefix: "/assets"})
	if err != nil {
		log.Fatal(err)
	}
	show(site.Serve, "/assets/app.css")
	show(site.Serve, "/assets/.env")
	// Output:
	// /assets/app.css 200 "h1{color:teal}"
	// /assets/.env 404 "Not Found\n"
}

func Example_singlePageApp() {
	site, err := static.New(static.Config{FS: public, Fallback: "index.html"})
	if err != nil {
		log.Fatal(err)
	}
	show(site.Serve, "/users/7")
	show(site.Serve, "/missing.js")
	// Output:
	// /users/7 200 "<h1>App</h1>"
	// /missing.js 404 "Not Found\n"
}

func ExampleSite_ServeFile() {
	site, err := static.New(static.Config{FS: public})
	if err != nil {
		log.Fatal(err)
	}
	download := func(ctx *tine.RequestCtx) {
		ctx.Response.Header.Set("Content-Disposition", "attachment")
		site.ServeFile(ctx, string(ctx.FormValue("name")))
	}
	show(download, "/download?name=app.css")
	show(download, "/download?name=../app.css")
	// Output:
	// /download?name=app.css 200 "h1{color:teal}"
	// /download?name=../app.css 404 "Not Found\n"
}
