// Agent books a table through ringonce. Kill it at any moment, and run it again:
// it finishes the booking that it had begun, and makes no second one.
package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"time"

	"github.com/ringonce/ringonce/client"
)

type booking struct {
	Time   string `json:"time"`
	Guests int    `json:"guests"`
}

func main() {
	gateway := flag.String("gateway", "http://127.0.0.1:8080", "ringonce's `URL`")
	guests := flag.Int("guests", 2, "how many")
	at := flag.String("at", "", "the time to book, such as 19:30")
	callSID := flag.String("call", "", "the call in which it was asked for")
	flag.Parse()
	if err := run(*gateway, *callSID, booking{*at, *guests}); err != nil {
		log.Fatal(err)
	}
}

func run(gateway, callSID string, wish booking) error {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	ringonce, err := client.New(gateway, os.Getenv("ACME_TOKEN"), client.Options{})
	if err != nil {
		return err
	}
	request := client.Request{Kind: "book", CallSID: callSID}
	if request.Arguments, err = json.Marshal(wish); err != nil {
		return err
	}
	// A new key would be a new booking, so a wish that was left unfinished is only resumed.
	wasBegun := false
	err = ringonce.Resume(ctx, func(left client.Request, op client.Operation, err error) error {
		wasBegun = wasBegun || (bytes.Equal(left.Arguments, request.Arguments) && left.CallSID == callSID)
		return tell(left, op, err)
	})
	if err != nil || wasBegun || wish.Time == "" {
		return err
	}
	op, err := ringonce.Do(ctx, request)
	return tell(request, op, err)
}

func tell(request client.Request, op client.Operation, err error) error {
	var news string
	switch {
	case errors.Is(err, client.ErrUnfinished):
		news = "not confirmed yet, so run this again later with no arguments: " + err.Error()
	case err != nil:
		news = err.Error()
	case op.State == client.Succeeded:
		news = fmt.Sprintf("booked as %s, at attempt %d of %s", op.ResultID, op.Attempts, op.ID)
	default:
		news = fmt.Sprint(op.State, ": ", op.Problem)
	}
	_, err = fmt.Printf("%s %s\n", request.Arguments, news)
	return err
}
