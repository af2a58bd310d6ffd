package main

import (
	"encoding/json"
	"mime"
	"strconv"

	"github.com/tinehttp/tine"
	"github.com/tinehttp/tine/state"
)

type note struct {
	ID   string `json:"id"`
	Text string `json:"text"`
}

type notes struct{ store state.Store }

var errNoNote = problem{tine.StatusNotFound, "no such note"}

func key(id string) []byte { return []byte("note:" + id) }

func (n notes) create(ctx *tine.RequestCtx, _ string) error {
	text, err := readText(ctx)
	if err != nil {
		return err
	}
	count, err := n.store.Add(ctx.Context(), []byte("count"), 1, 0)
	if err != nil {
		return err
	}
	id := strconv.FormatInt(count.Value, 10)
	if err := n.store.Set(ctx.Context(), key(id), []byte(text), 0); err != nil {
		return err
	}
	ctx.Response.Header.Set(tine.HeaderLocation, "/notes/"+id)
	return respond(ctx, tine.StatusCreated, note{id, text})
}

func (n notes) get(ctx *tine.RequestCtx, id string) error {
	text, err := n.find(ctx, id)
	if err != nil {
		return err
	}
	return respond(ctx, tine.StatusOK, note{id, string(text)})
}

func (n notes) replace(ctx *tine.RequestCtx, id string) error {
	text, err := readText(ctx)
	if err != nil {
		return err
	}
	// A plain Set could bring back a note that another worker has just removed.
	for swapped := false; !swapped; {
		old, err := n.find(ctx, id)
		if err == nil {
			swapped, err = n.store.CompareAndSwap(ctx.Context(), key(id), old, []byte(text), 0)
		}
		if err != nil {
			return err
		}
	}
	return respond(ctx, tine.StatusOK, note{id, text})
}

func (n notes) remove(ctx *tine.RequestCtx, id string) error {
	found, err := n.store.Delete(ctx.Context(), key(id))
	if err == nil && !found {
		return errNoNote
	}
	ctx.SetStatusCode(tine.StatusNoContent)
	return err
}

func (n notes) find(ctx *tine.RequestCtx, id string) ([]byte, error) {
	text, found, err := n.store.Get(ctx.Context(), nil, key(id))
	if err == nil && !found {
		return nil, errNoNote
	}
	return text, err
}

func readText(ctx *tine.RequestCtx) (string, error) {
	// A page of another site cannot send this type unasked.
	if kind, _, _ := mime.ParseMediaType(string(ctx.Request.Header.ContentType())); kind != "application/json" {
		return "", problem{tine.StatusUnsupportedMediaType, "send application/json"}
	}
	var sent note
	if err := json.Unmarshal(ctx.PostBody(), &sent); err != nil {
		return "", problem{tine.StatusBadRequest, err.Error()}
	}
	if sent.Text == "" {
		return "", problem{tine.StatusUnprocessableEntity, "a note needs a text"}
	}
	return sent.Text, nil
}
